/* pkft-ptx: reads the command line, runs one command, and chooses the exit code. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/message.h"
#include "common/util.h"
#include "ptxrewrite/commands.h"

static const char usage[] =
    "Usage: pkft-ptx report FILE [--arch N] [--json]\n"
    "       pkft-ptx rewrite IN -o OUT [--cards ADDRESS] [--card-bits N] [--no-marks]\n"
    "       pkft-ptx twin --arch N [--cards ADDRESS] [--card-bits N] [--no-marks]\n"
    "\n"
    "  report   say which kernels are tracked, and why not; FILE is PTX, a cubin, a fatbin,\n"
    "           an executable or a shared library\n"
    "  rewrite  add a card mark after every store in some PTX that can reach global memory\n"
    "  twin     for libpkft.so: read an image on stdin, and write its kernels and their twins\n"
    "\n"
    "  -o, --output OUT  where to write; as a file name, - is standard input or output\n"
    "  --arch N          the GPU, as 80 or sm_80 (report's default: each target in the file)\n"
    "  --cards ADDRESS   the card table, aligned to its size (default 0x2f0000000000)\n"
    "  --card-bits N     the table has 2^N bytes, one for each 4 KiB page (default 24)\n"
    "  --no-marks        rewrite: only parse and print; twin: only list the kernels\n"
    "  --json            report: write JSON\n"
    "  -h, --help        show this text\n"
    "  --version         show the version\n"
    "\n"
    "Examples:\n"
    "  pkft-ptx report ./solver --arch sm_90\n"
    "  pkft-ptx rewrite kernels.ptx -o twins.ptx\n"
    "\n"
    "Exit codes: 64 usage, 65 input that cannot be understood, 69 out of memory, 74 I/O error.\n";

enum {
    OLDEST_ARCHITECTURE = 10,
    NEWEST_ARCHITECTURE = 999,
};

static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"arch", required_argument, NULL, 'a'},
    {"cards", required_argument, NULL, 'c'},
    {"card-bits", required_argument, NULL, 'b'},
    {"no-marks", no_argument, NULL, 'n'},
    {"help", no_argument, NULL, 'h'},
    {"json", no_argument, NULL, 'j'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

static const struct command {
    const char *name;
    int (*run)(const struct request *, struct error *);
    bool takes_file;
    const char *allowed, *required; /* the letters of `options` */
} commands[] = {
    {"report", command_report, true, "aj", ""},
    {"rewrite", command_rewrite, true, "ocbn", "o"},
    {"twin", command_twin, false, "acbn", "a"},
};

struct command_line {
    struct request request;
    bool given[COUNT_OF(options)];
    const char *notice; /* to print, in place of running a command */
};

/* Decimal, or hexadecimal after 0x. */
static int parse_number(const char *option, const char *text, uint64_t *value, struct error *error)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end != '\0' || errno != 0)
        return error_set(error, -EINVAL, "%s takes a number, not `%s`", option, text);
    return 0;
}

static int parse_architecture(const char *text, uint32_t *architecture, struct error *error)
{
    uint64_t value;
    if (parse_number("", text + (strncmp(text, "sm_", 3) == 0 ? 3 : 0), &value, NULL) < 0 ||
        value < OLDEST_ARCHITECTURE || value > NEWEST_ARCHITECTURE)
        return error_set(error, -EINVAL, "--arch takes a GPU such as 80 or sm_80, not `%s`", text);
    *architecture = (uint32_t)value;
    return 0;
}

static int apply_option(struct command_line *line, int letter, const char *word,
                        struct error *error)
{
    struct request *request = &line->request;
    switch (letter) {
    case 'o':
        request->output = optarg;
        return 0;
    case 'a':
        return parse_architecture(optarg, &request->architecture, error);
    case 'c':
        return parse_number("--cards", optarg, &request->table.address, error);
    case 'b':
        return parse_number("--card-bits", optarg, &request->table.bits, error);
    case 'n':
        request->no_marks = true;
        return 0;
    case 'j':
        request->as_json = true;
        return 0;
    case 'h':
        line->notice = usage;
        return 0;
    case 'V':
        line->notice = "pkft-ptx " PACKAGE_VERSION "\n";
        return 0;
    case ':':
        return error_set(error, -EINVAL, "%s needs a value", word);
    default:
        if (optopt && strncmp(word, "--", 2) != 0)
            return error_set(error, -EINVAL, "unknown option `-%c`", optopt);
        return error_set(error, -EINVAL, "unknown option `%s`", word);
    }
}

static int parse_options(int argc, char **argv, struct command_line *line, struct error *error)
{
    int letter, status = 0;
    while (status == 0 && (letter = getopt_long(argc, argv, ":o:h", options, NULL)) != -1) {
        status = apply_option(line, letter, argv[optind - 1], error);
        for (size_t i = 0; options[i].name; i++)
            line->given[i] |= options[i].val == letter;
    }
    return status;
}

static int check_options(const struct command *command, const struct command_line *line,
                         struct error *error)
{
    for (size_t i = 0; options[i].name; i++) {
        if (line->given[i] && !strchr(command->allowed, options[i].val))
            return error_set(error, -EINVAL, "%s takes no --%s", command->name, options[i].name);
        if (!line->given[i] && strchr(command->required, options[i].val))
            return error_set(error, -EINVAL, "%s needs --%s", command->name, options[i].name);
    }
    return cards_check(&line->request.table, error);
}

static int run_command(struct command_line *line, char **words, int count, struct error *error)
{
    if (count == 0)
        return error_set(error, -EINVAL, "name a command: report, rewrite or twin");
    const struct command *command = commands;
    while (strcmp(command->name, words[0]) != 0)
        if (++command == commands + COUNT_OF(commands))
            return error_set(error, -EINVAL, "unknown command `%s`", words[0]);

    if (count != 1 + command->takes_file)
        return error_set(error, -EINVAL, "%s takes %s", command->name,
                         command->takes_file ? "one file" : "no file; it reads standard input");
    if (command->takes_file)
        line->request.input = words[1];
    int status = check_options(command, line, error);
    return status == 0 ? command->run(&line->request, error) : status;
}

static int print_notice(const char *notice, struct error *error)
{
    if (fputs(notice, stdout) < 0 || fflush(stdout) != 0)
        return error_set(error, -EIO, "cannot write standard output: %s", strerror(errno));
    return 0;
}

static bool driver_is_forced_to_ptx(void)
{
    const char *setting = getenv("CUDA_FORCE_PTX_JIT");
    return setting && strcmp(setting, "1") == 0;
}

/* Large buffers then come from the heap, and have huge pages or those of one that was freed. */
static void prepare_heap(void)
{
    enum {
        FIRST_BYTES = 16 << 20
    };
    mallopt(M_MMAP_THRESHOLD, 2 * FIRST_BYTES);
    mallopt(M_TRIM_THRESHOLD, 4 * FIRST_BYTES);
    char *first = malloc(FIRST_BYTES);
    if (first)
        prefer_huge_pages(first, FIRST_BYTES);
    free(first);
}

int main(int argc, char **argv)
{
    prepare_heap();
    message_set_program("pkft-ptx");
    /* A limit on the size of files must fail a write to the cache, not end the program. */
    signal(SIGXFSZ, SIG_IGN);
    struct command_line line = {
        .request = {.input = "-",
                    .output = "-",
                    .table = {CARDS_DEFAULT_ADDRESS, CARDS_DEFAULT_BITS},
                    .force_ptx = driver_is_forced_to_ptx()},
    };
    struct error error;
    int status = parse_options(argc, argv, &line, &error);
    if (status == 0)
        status = line.notice ? print_notice(line.notice, &error)
                             : run_command(&line, argv + optind, argc - optind, &error);
    if (status == 0)
        return EXIT_SUCCESS;
    message("%s%s", error.text, status == -EINVAL ? " (see pkft-ptx --help)" : "");
    return (int)exit_code_for(status);
}
