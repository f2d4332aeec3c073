/* The code that faces bytes which nobody vouches for. A target aborts if the product breaks a
 * promise, and otherwise says whether the input was accepted. */
#ifndef PKFT_TESTS_UNIT_FUZZ_TARGETS_H
#define PKFT_TESTS_UNIT_FUZZ_TARGETS_H

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"
#include "tests/unit/disk/require.h"

struct fuzz_target {
    const char *name;
    bool (*run)(const char *bytes, size_t length);
    /* Into the current folder. NULL where fuzz.sh makes them with other tools. */
    void (*write_seeds)(void);
};

/* While the log's target runs, every checksum is this. That lets a changed record pass for a true
 * one, and marks the places in an input that are structure. */
#define FUZZ_CHECKSUM UINT64_C(0x2d6d75736b63632d)

/* An empty folder, which goes when the program ends. */
const char *fuzz_scratch(void);
/* Releases the bytes. */
void fuzz_write_seed(const char *name, struct buffer *bytes);

/* Ends the program if there is none of that name. */
const struct fuzz_target *fuzz_target_named(const char *name);

bool fuzz_ptx(const char *bytes, size_t length);
bool fuzz_image(const char *bytes, size_t length);
bool fuzz_log(const char *bytes, size_t length);
bool fuzz_daemon(const char *bytes, size_t length);
void fuzz_seed_log(void);
void fuzz_seed_daemon(void);

/* Reads the member in every way. False if anything is refused, which must come with a reason. */
bool fuzz_read_member(const char *folder);

#endif
