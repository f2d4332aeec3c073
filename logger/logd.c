/* pkft-logd: the process that writes one program's log, and outlives the program to finish it. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/message.h"
#include "logger/daemon.h"

static const char help[] =
    "Usage: pkft-logd [--help | --version]\n"
    "\n"
    "Writes the log of one program that pkft protects. libpkft.so starts it, with the memory that\n"
    "they share as its standard input. It ends by itself once the program has ended and all that\n"
    "the program sent is durable. There is no need to start or to stop it by hand.\n"
    "\n"
    "To protect a program:  pkft-run -- COMMAND\n";

/* A terminal or a scheduler sends these to every process of a job, just when the last epoch most
 * needs to be written. The daemon ends with the program in any case. A write that would have raised
 * one fails instead, and is reported. */
static void ignore_job_signals(void)
{
    static const int signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGTSTP, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        signal(signals[i], SIG_IGN);
}

/* Otherwise a segment would get one of these numbers, and with it any stray message. */
static void occupy_standard_descriptors(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static void detach(void)
{
    ignore_job_signals();
    setsid();
    umask(S_IRWXG | S_IRWXO);
    occupy_standard_descriptors();
}

static int answer_arguments(int argc, char **argv)
{
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
        return fputs(help, stdout) < 0 || fflush(stdout) < 0 ? EXIT_IO : 0;
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts("pkft-logd " PACKAGE_VERSION) < 0 || fflush(stdout) < 0 ? EXIT_IO : 0;
    message("unexpected argument \"%s\"; see pkft-logd --help", argv[argc - 1]);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    message_set_program("pkft-logd");
    if (argc > 1)
        return answer_arguments(argc, argv);

    struct channel channel;
    if (!daemon_map_channel(STDIN_FILENO, &channel)) {
        message("libpkft.so starts this daemon by itself, with a channel as its standard input; "
                "to protect a program, use pkft-run -- COMMAND");
        return EXIT_USAGE;
    }
    detach();
    int status = daemon_serve(&channel);
    return status < 0 ? (int)exit_code_for(status) : 0;
}
