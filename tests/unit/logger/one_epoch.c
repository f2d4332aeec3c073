/* A fake program for scripts to start: it logs one epoch under PKFT_DIR, and finishes. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/logger/support.h"

int main(void)
{
    struct error error = {"PKFT_DIR is not set"};
    struct fake_program program;
    const char *dir = getenv("PKFT_DIR");
    if (!dir || fake_start(&program, dir, "", &error) < 0) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    fake_begin(&program);
    fake_allocate(&program, 1, 1);
    int status = fake_commit(&program, &error);
    fake_stop(&program, status == 0);
    return status < 0;
}
