/* Parses a tool's command line, and turns its result into an exit code. */
#include "restore/command_line.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/message.h"
#include "common/units.h"
#include "common/util.h"
#include "restore/text.h"

/* A third of what Slurm and Kubernetes leave between SIGTERM and SIGKILL by default. */
#define DEFAULT_GRACE_NS (10 * SECOND)

enum {
    OPERAND = 1, /* getopt's code for one, when the option string starts with '-' */
    OPTION_DIR = 'd',
    OPTION_NAME = 'n',
    ASK_HELP = 'h',
    ASK_VERSION = 'V',
    MISSING_VALUE = ':',
    FIRST_OWN_OPTION = 0x80,
};

static const struct option known_options[] = {
    {"dir", required_argument, NULL, OPTION_DIR},
    {"name", required_argument, NULL, OPTION_NAME},
    {"epoch", required_argument, NULL, OPTION_EPOCH},
    {"json", no_argument, NULL, OPTION_JSON},
    {"relaxed", no_argument, NULL, OPTION_RELAXED},
    {"grace", required_argument, NULL, OPTION_GRACE},
    {"help", no_argument, NULL, ASK_HELP},
    {"version", no_argument, NULL, ASK_VERSION},
};

struct parser {
    const struct tool *tool;
    struct command_line line;
    bool answered; /* --help or --version has been printed */
};

static void select_options(const struct tool *tool, struct option *offered)
{
    for (size_t i = 0; i < COUNT_OF(known_options); i++) {
        int code = known_options[i].val;
        if (code < FIRST_OWN_OPTION || (tool->options & (unsigned)code))
            *offered++ = known_options[i];
    }
    for (size_t i = 0; i < tool->own_option_count; i++)
        *offered++ = (struct option){tool->own_options[i].name, tool->own_options[i].takes_value,
                                     NULL, FIRST_OWN_OPTION + (int)i};
}

static int take_operand(struct parser *parser, const char *word, struct error *error)
{
    if (parser->line.operand_count == parser->tool->max_operands)
        return USAGE_ERROR(error, "unexpected \"%s\"%s", word,
                           parser->tool->takes_command ? " (a command goes after \"--\")" : "");
    if (!*word)
        return USAGE_ERROR(error, "an argument is empty");
    parser->line.operands[parser->line.operand_count++] = word;
    return 0;
}

/* It is read as the shim will read the setting that carries it. */
static int take_text(const char **field, const char *option, struct error *error)
{
    size_t length;
    *field = settings_unwrap(optarg, &length);
    optarg[*field - optarg + length] = '\0';
    return length ? 0 : USAGE_ERROR(error, "%s needs a value that is not empty", option);
}

static int take(struct parser *parser, int code, const char *word, struct error *error)
{
    struct command_line *line = &parser->line;
    if (code >= FIRST_OWN_OPTION && code < FIRST_OWN_OPTION + MAX_OWN_OPTIONS) {
        line->own[code - FIRST_OWN_OPTION] = optarg ? optarg : "";
        return 0;
    }
    switch (code) {
    case OPERAND:
        return take_operand(parser, word, error);
    case OPTION_DIR:
        return take_text(&line->dir, "--dir", error);
    case OPTION_NAME:
        return take_text(&line->name, "--name", error);
    case OPTION_EPOCH:
        if (parse_count(optarg, &line->epoch) < 0 || line->epoch == 0)
            return USAGE_ERROR(error, "--epoch needs a whole number from 1, not \"%s\"", optarg);
        return 0;
    case OPTION_JSON:
        line->json = true;
        return 0;
    case OPTION_RELAXED:
        line->relaxed = true;
        return 0;
    case OPTION_GRACE:
        if (parse_duration(optarg, &line->grace_ns) < 0)
            return USAGE_ERROR(error, "--grace needs a time, such as 25s, not \"%s\"", optarg);
        return 0;
    case ASK_HELP:
        fputs(parser->tool->help, stdout);
        parser->answered = true;
        return 0;
    case ASK_VERSION:
        printf("%s %s\n", parser->tool->name, PACKAGE_VERSION);
        parser->answered = true;
        return 0;
    case MISSING_VALUE:
        return USAGE_ERROR(error, "%s needs a value", word);
    default:
        return USAGE_ERROR(error, "unknown option %s", word);
    }
}

static int take_after_dashes(struct parser *parser, char **words, struct error *error)
{
    if (parser->tool->takes_command) {
        parser->line.command = words;
        return *words ? 0 : USAGE_ERROR(error, "no command follows \"--\"");
    }
    int status = 0;
    for (; *words && status == 0; words++)
        status = take_operand(parser, *words, error);
    return status;
}

static int parse(struct parser *parser, int argc, char **argv, struct error *error)
{
    struct option offered[COUNT_OF(known_options) + MAX_OWN_OPTIONS + 1] = {0};
    select_options(parser->tool, offered);

    int status = 0;
    while (status == 0 && !parser->answered && optind < argc) {
        const char *word = argv[optind];
        if (strcmp(word, "--") == 0)
            return take_after_dashes(parser, argv + optind + 1, error);
        status = take(parser, getopt_long(argc, argv, "-:h", offered, NULL), word, error);
    }
    return status;
}

static int read_settings(struct parser *parser, struct error *error)
{
    struct command_line *line = &parser->line;
    message_set_program(parser->tool->name);
    settings_report_unknown();
    settings_mark_reported();
    int status = settings_read(&line->settings, error);
    if (status == 0 && line->dir && !settings_read_dir(&line->settings, line->dir))
        return USAGE_ERROR(error, "--dir needs a folder's path, on one line");
    return status;
}

int command_line_filter(const struct command_line *line, const char *dir, struct run_filter *filter,
                        struct error *error)
{
    *filter = (struct run_filter){.dir = dir ?: line->settings.dir,
                                  .name = line->name ?: line->settings.name,
                                  .name_may_be_id = true};
    return dir && line->dir ? USAGE_ERROR(error, "give --dir or \"%s\", not both", dir) : 0;
}

int tool_main(const struct tool *tool, int argc, char **argv)
{
    struct parser parser = {.tool = tool, .line.grace_ns = DEFAULT_GRACE_NS};
    struct error error = {"out of memory"}; /* the one failure that needs no description */
    int exit_status = 0;

    int status = parse(&parser, argc, argv, &error);
    if (status == 0 && !parser.answered)
        status = read_settings(&parser, &error);
    if (status == 0 && !parser.answered)
        status = tool->act(&parser.line, &exit_status, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0)
        status = error_set(&error, -EIO, "cannot write to standard output: %m");
    if (status == 0)
        return exit_status;
    tell("%s", error.text);
    return (int)exit_code_for(status);
}
