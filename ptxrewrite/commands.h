/* The commands of pkft-ptx. Each returns 0, -EBADMSG for input that it cannot read, or another
 * negative errno, with the cause in `error`. */
#ifndef PKFT_PTXREWRITE_COMMANDS_H
#define PKFT_PTXREWRITE_COMMANDS_H

#include "ptxrewrite/cards.h"

struct request {
    const char *input, *output; /* "-" is the standard one */
    uint32_t architecture;      /* 0 if none was given */
    struct card_table table;
    bool no_marks, as_json;
    bool force_ptx; /* the driver is told to ignore machine code */
};

int command_rewrite(const struct request *request, struct error *error);
int command_report(const struct request *request, struct error *error);
int command_twin(const struct request *request, struct error *error);

#endif
