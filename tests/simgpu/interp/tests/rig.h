/* A small machine for the interpreter's tests: flat device memory, some mapped host memory, and a
 * scheduler that runs one block at a time. */
#ifndef PKFT_SIMGPU_INTERP_TESTS_RIG_H
#define PKFT_SIMGPU_INTERP_TESTS_RIG_H

#include <criterion/criterion.h>

#include "common/buffer.h"
#include "common/util.h"
#include "tests/simgpu/interp/interp.h"

enum {
    RIG_BYTES = 16 * PAGE_BYTES,
    RIG_PAGES = RIG_BYTES / PAGE_BYTES
};

/* The device memory straddles a multiple of 4 GiB. A read-only copy of it is mapped too. */
#define RIG_DEVICE (UINT64_C(0x7f0100000000) - RIG_BYTES / 2)
#define RIG_READ_ONLY UINT64_C(0x7f0200000000)
#define RIG_HOST UINT64_C(0x7f0300000000)
#define RIG_VARIABLES UINT64_C(0x7f0400000000)

#define RIG_HEADER ".version 8.1\n.target sm_80\n.address_size 64\n"

/* Defines a test that runs once for each vector variant that the CPU has, on a fresh rig. */
#define RIG_TEST(suite, name)                                                                      \
    static void suite##_##name##_body(struct rig *rig);                                            \
    Test(suite, name, .timeout = 120)                                                              \
    {                                                                                              \
        rig_for_each_variant(suite##_##name##_body);                                               \
    }                                                                                              \
    static void suite##_##name##_body(struct rig *rig)

struct rig {
    union {
        uint8_t bytes[RIG_BYTES];
        uint32_t words[RIG_BYTES / 4];
        uint64_t longs[RIG_BYTES / 8];
        float floats[RIG_BYTES / 4];
        double doubles[RIG_BYTES / 8];
    };
    uint8_t written[RIG_PAGES];
    uint32_t host[RIG_BYTES / 4];
    uint8_t variables[RIG_BYTES];
    bool is_unmapped;     /* hides the device memory */
    struct buffer events; /* the callbacks so far: "store 0+512;fence gpu;" */
    struct buffer output, errors;

    enum interp_variant variant;
    struct interp_module *module;
    struct interp_device device;
    struct interp_launch launch;
    uint64_t parameters[4]; /* the first is RIG_DEVICE */
    struct interp_block *block;
    struct interp_outcome outcome;
    struct error deadlock;
};

void rig_for_each_variant(void (*body)(struct rig *rig));

/* Loads a module, and readies a launch of its last kernel with one block. */
void rig_load(struct rig *rig, const char *text);
/* The same for the body of a kernel, after some declarations. The body starts on line RIG_BODY_LINE
 * plus those of the declarations. It finds %t, the thread's number; %base, RIG_DEVICE; and %own,
 * the address of words[%t]. It may use %r<16>, %rd<16>, %h<8> and %p<8>. */
void rig_load_body(struct rig *rig, const char *declarations, const char *body);
void rig_select_kernel(struct rig *rig, const char *name);

enum {
    RIG_BODY_LINE = 5
};

void rig_start_block(struct rig *rig, unsigned threads);
/* Runs every block of the launch. Returns INTERP_DONE, INTERP_FAULT, or INTERP_BARRIER for a
 * deadlock. */
enum interp_stop rig_run_grid(struct rig *rig);
enum interp_stop rig_run(struct rig *rig, unsigned threads);
/* Loads a body and runs it, which must succeed. */
void rig_run_body(struct rig *rig, unsigned threads, const char *declarations, const char *body);
/* The same for one that must fault with `code`, and say `words`. */
void rig_expect_fault(struct rig *rig, const char *declarations, const char *body, int code,
                      const char *words);

/* Checks words[t] against an expression in t, for each t below `count`. */
#define EXPECT_WORDS(rig, count, expression)                                                       \
    for (uint32_t t = 0; t < (count); t++)                                                         \
    rig_expect_word(rig, t, (uint32_t)(expression), __LINE__)

void rig_expect_word(const struct rig *rig, uint32_t index, uint32_t expected, int line);

/* One instruction, or a few, with literal inputs and result. The inputs are %a, %b and %c; in 64
 * bits %A, %B and %C; in 16 %ha, %hb and %hc; and %q is whether c is not 0. The result is whichever
 * of %D, %hd, %d and %p is found first in that order. */
struct example {
    const char *text;
    uint64_t a, b, c, expected;
};

void rig_check_examples(struct rig *rig, const struct example *examples, size_t count);

#endif
