/* Works out, from /proc, which command a program is part of and what to call it as a member. */
#ifndef PKFT_LOGGER_ORIGIN_H
#define PKFT_LOGGER_ORIGIN_H

#include <stdbool.h>

#include "logger/run_name.h"
#include "logger/run_record.h"

struct origin {
    /* The pkft-run or pkft-restore that started the command, or else the outermost process that had
     * the shim. */
    pid_t leader;
    bool is_supervised; /* the former */
    struct run_record run;
    char member_name[LABEL_BYTES];
    bool ranked;
};

/* `start_directory` is where the program itself started. The caller releases origin->run, after a
 * failure too. */
int origin_find(pid_t program, const char *start_directory, struct origin *origin,
                struct error *error);

#endif
