/* The parts of the names of runs and members. catalog.h has the calls for a whole name. */
#ifndef PKFT_LOGGER_RUN_NAME_H
#define PKFT_LOGGER_RUN_NAME_H

#include <stdbool.h>
#include <stdint.h>

#include "logger/catalog.h"

enum {
    LABEL_BYTES = 41
};

/* What a person would call the command, in characters that need no quoting: the script where an
 * interpreter runs one, and otherwise the program. */
void command_label(char *const *command, char label[LABEL_BYTES]);

/* Takes NAME.ORDINAL apart; false if it is not that. */
bool run_folder_parse(const char *folder_name, char name[RUN_NAME_BYTES], uint64_t *ordinal);

#endif
