/* The tests' machine: its memory callbacks, its scheduler, and the kernel that runs examples. */
#include "tests/simgpu/interp/tests/rig.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUDGET = 100,
    MAX_ROUNDS = 1000000,
    MAX_VARIABLES = 64
};

static bool find_window(void *context, uint64_t address, struct interp_window *window)
{
    struct rig *rig = context;
    const struct interp_window windows[] = {
        {RIG_DEVICE, rig->is_unmapped ? 0 : RIG_BYTES, rig->bytes, rig->written, false, false},
        {RIG_READ_ONLY, RIG_BYTES, rig->bytes, NULL, false, true},
        {RIG_HOST, RIG_BYTES, NULL, NULL, true, false},
        {RIG_VARIABLES, RIG_BYTES, rig->variables, NULL, false, false}};
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        if (address - windows[i].start < windows[i].bytes) {
            *window = windows[i];
            return true;
        }
    }
    return false;
}

static void host_load(const struct interp_actor *actor, uint64_t address, void *bytes,
                      size_t length)
{
    struct rig *rig = actor->context;
    buffer_printf(&rig->events, "load %" PRIu64 "+%zu;", address - RIG_HOST, length);
    memcpy(bytes, (uint8_t *)rig->host + (address - RIG_HOST), length);
}

static void host_store(const struct interp_actor *actor, uint64_t address, const void *bytes,
                       size_t length)
{
    struct rig *rig = actor->context;
    buffer_printf(&rig->events, "store %" PRIu64 "+%zu;", address - RIG_HOST, length);
    memcpy((uint8_t *)rig->host + (address - RIG_HOST), bytes, length);
}

static void fence(const struct interp_actor *actor, enum interp_scope scope)
{
    static const char *const names[] = {"block", "gpu", "system"};
    struct rig *rig = actor->owner;
    buffer_printf(&rig->events, "fence %s;", names[scope]);
}

static void print(const struct interp_actor *actor, const char *text, size_t length, bool is_error)
{
    struct rig *rig = actor->context;
    buffer_append(is_error ? &rig->errors : &rig->output, text, length);
}

void rig_for_each_variant(void (*body)(struct rig *rig))
{
    cr_assert(interp_use_variant(INTERP_BASELINE));
    for (enum interp_variant variant = 0; variant < INTERP_VARIANT_COUNT; variant++) {
        if (!interp_use_variant(variant))
            continue;
        struct rig *rig = calloc(1, sizeof *rig);
        if (!rig)
            abort();
        rig->variant = variant;
        rig->device =
            (struct interp_device){rig, 1, find_window, host_load, host_store, fence, print};
        rig->parameters[0] = RIG_DEVICE;
        rig->block = interp_block_new();
        body(rig);
        interp_block_free(rig->block);
        interp_module_free(rig->module);
        buffer_release(&rig->events);
        buffer_release(&rig->output);
        buffer_release(&rig->errors);
        free(rig);
    }
}

static void place_variables(struct rig *rig)
{
    const struct interp_module_info *info = interp_module_info(rig->module);
    uint64_t addresses[MAX_VARIABLES] = {0}, used = 0;
    for (size_t i = 0; i < min_u64(info->variable_count, MAX_VARIABLES); i++) {
        used = round_up(used, info->variables[i].alignment);
        addresses[i] = RIG_VARIABLES + used;
        used += info->variables[i].bytes;
    }
    if (info->variable_count > MAX_VARIABLES || used > RIG_BYTES)
        abort();
    interp_module_link(rig->module, addresses);
    for (size_t i = 0; i < info->variable_count; i++)
        interp_module_initial_value(rig->module, i,
                                    rig->variables + (addresses[i] - RIG_VARIABLES));
}

void rig_load(struct rig *rig, const char *text)
{
    struct error error;
    interp_module_free(rig->module);
    if (interp_module_decode(text, strlen(text), &rig->module, &error) < 0)
        cr_assert_fail("%s", error.text);
    place_variables(rig);
    const struct interp_module_info *info = interp_module_info(rig->module);
    rig->launch = (struct interp_launch){.kernel = &info->kernels[info->kernel_count - 1],
                                         .device = &rig->device,
                                         .grid_dim = {1, 1, 1},
                                         .block_dim = {1, 1, 1},
                                         .parameters = rig->parameters};
}

void rig_select_kernel(struct rig *rig, const char *name)
{
    const struct interp_module_info *info = interp_module_info(rig->module);
    for (size_t i = 0; i < info->kernel_count; i++)
        if (strcmp(info->kernels[i].name, name) == 0)
            rig->launch.kernel = &info->kernels[i];
    cr_assert_str_eq(rig->launch.kernel->name, name);
}

void rig_load_body(struct rig *rig, const char *declarations, const char *body)
{
    struct buffer text = {0};
    buffer_printf(&text,
                  RIG_HEADER "%s .entry probe(.param .u64 memory) {"
                             ".reg .b32 %%t, %%r<16>; .reg .b64 %%base, %%own, %%rd<16>;"
                             ".reg .b16 %%h<8>; .reg .pred %%p<8>;"
                             "ld.param.u64 %%base, [memory]; mov.u32 %%t, %%tid.x;"
                             "mad.wide.u32 %%own, %%t, 4, %%base;\n%s\n}",
                  declarations, body);
    rig_load(rig, text.bytes);
    buffer_release(&text);
}

static void start_block(struct rig *rig, uint32_t number)
{
    const uint32_t *grid = rig->launch.grid_dim;
    struct interp_block_place place = {
        {number % grid[0], number / grid[0] % grid[1], number / grid[0] / grid[1]}, 5, rig};
    if (interp_block_start(rig->block, &rig->launch, &place) < 0)
        cr_assert_fail("no memory for a block");
}

void rig_start_block(struct rig *rig, unsigned threads)
{
    rig->launch.block_dim[0] = threads;
    start_block(rig, 0);
}

/* The last warp goes first, so that a missing barrier shows. */
static enum interp_stop run_block(struct rig *rig)
{
    for (unsigned round = 0; !interp_block_is_done(rig->block); round++) {
        for (unsigned warp = interp_block_warp_count(rig->block); warp-- > 0;)
            if (interp_warp_run(rig->block, warp, BUDGET, &rig->outcome) == INTERP_FAULT)
                return INTERP_FAULT;
        if (interp_block_is_deadlocked(rig->block, &rig->deadlock))
            return INTERP_BARRIER;
        if (round == MAX_ROUNDS)
            cr_assert_fail("the block never finishes");
    }
    return INTERP_DONE;
}

enum interp_stop rig_run_grid(struct rig *rig)
{
    const uint32_t *grid = rig->launch.grid_dim;
    enum interp_stop stop = INTERP_DONE;
    rig->outcome = (struct interp_outcome){0};
    for (uint32_t number = 0; number < grid[0] * grid[1] * grid[2] && stop == INTERP_DONE;
         number++) {
        start_block(rig, number);
        stop = run_block(rig);
    }
    return stop;
}

enum interp_stop rig_run(struct rig *rig, unsigned threads)
{
    rig->launch.block_dim[0] = threads;
    return rig_run_grid(rig);
}

void rig_run_body(struct rig *rig, unsigned threads, const char *declarations, const char *body)
{
    rig_load_body(rig, declarations, body);
    if (rig_run(rig, threads) != INTERP_DONE)
        cr_assert_fail("%s%s", rig->outcome.fault.text, rig->deadlock.text);
}

void rig_expect_fault(struct rig *rig, const char *declarations, const char *body, int code,
                      const char *words)
{
    rig_load_body(rig, declarations, body);
    cr_assert_eq(rig_run(rig, INTERP_WARP_LANES), INTERP_FAULT, "no fault in: %s", body);
    cr_assert_eq(rig->outcome.fault_code, code, "%d for: %s", rig->outcome.fault_code, body);
    cr_assert(strstr(rig->outcome.fault.text, words), "%s", rig->outcome.fault.text);
}

void rig_expect_word(const struct rig *rig, uint32_t index, uint32_t expected, int line)
{
    if (rig->words[index] != expected)
        cr_assert_fail("line %d, variant %d: word %u is 0x%x, not 0x%x", line, rig->variant, index,
                       rig->words[index], expected);
}

/* Examples. Each lane has a record of four longs: a, b, c and the result, which at first holds
 * whether the lane is to skip the example. */

#define UNTOUCHED UINT64_C(0x5151515151515151)

enum {
    /* The other lanes get noise, which must not leak into these. */
    CHECKED_LANES = 1U << 0 | 1U << 5 | 1U << 14 | 1U << 19 | 1U << 30,
    SKIPPING_LANES = 0x0f00f521
};

static const struct result_kind {
    const char *name, *to_long;
    uint64_t untouched;
} result_kinds[] = {
    {"%D", "", UNTOUCHED},
    {"%hd", "cvt.u64.u16 %D, %hd;", UNTOUCHED >> 48},
    {"%d", "cvt.u64.u32 %D, %d;", UNTOUCHED >> 32},
    {"%p", "selp.b64 %D, 1, 0, %p;", 0},
};

static const struct result_kind *load_example(struct rig *rig, const char *text)
{
    const struct result_kind *kind = result_kinds;
    while (kind + 1 < result_kinds + COUNT_OF(result_kinds) && !strstr(text, kind->name))
        kind++;
    struct buffer body = {0};
    buffer_printf(&body, "%s%s;\nskip: %s st.global.u64 [%%own+24], %%D;",
                  ".reg .b64 %A, %B, %C, %D; .reg .b32 %a, %b, %c, %d;"
                  ".reg .b16 %ha, %hb, %hc, %hd; .reg .pred %p, %q, %skips;"
                  "mad.wide.u32 %own, %t, 32, %base;"
                  "ld.global.v2.u64 {%A, %B}, [%own]; ld.global.v2.u64 {%C, %D}, [%own+16];"
                  "ld.global.u32 %a, [%own]; ld.global.u32 %b, [%own+8];"
                  "ld.global.u32 %c, [%own+16]; ld.global.u16 %ha, [%own];"
                  "ld.global.u16 %hb, [%own+8]; ld.global.u16 %hc, [%own+16];"
                  "setp.ne.u64 %q, %C, 0; setp.ne.u64 %skips, %D, 0; mov.pred %p, 0;"
                  "mov.b64 %D, 0x5151515151515151; mov.b32 %d, 0x51515151; mov.b16 %hd, 0x5151;"
                  "@%skips bra skip;\n",
                  text, kind->to_long);
    rig_load_body(rig, "", body.bytes);
    buffer_release(&body);
    return kind;
}

static void check_example(struct rig *rig, const struct example *example, uint64_t untouched,
                          uint32_t skipping)
{
    for (uint32_t lane = 0; lane < INTERP_WARP_LANES; lane++) {
        uint64_t noise = CHECKED_LANES >> lane & 1 ? 0 : lane * UINT64_C(0x9e3779b97f4a7c15);
        uint64_t record[] = {example->a ^ noise, example->b + noise, example->c - noise,
                             skipping >> lane & 1};
        memcpy(&rig->longs[4 * lane], record, sizeof record);
    }
    if (rig_run(rig, INTERP_WARP_LANES) != INTERP_DONE)
        cr_assert_fail("%s: %s", example->text, rig->outcome.fault.text);
    for (uint32_t lane = 0; lane < INTERP_WARP_LANES; lane++) {
        uint64_t expected = skipping >> lane & 1 ? untouched : example->expected;
        if ((skipping | CHECKED_LANES) >> lane & 1 && rig->longs[4 * lane + 3] != expected) {
            cr_expect_fail("%s on 0x%" PRIx64 ", 0x%" PRIx64 ", 0x%" PRIx64
                           " (variant %d, lane %u): 0x%" PRIx64 ", not 0x%" PRIx64,
                           example->text, example->a, example->b, example->c, rig->variant, lane,
                           rig->longs[4 * lane + 3], expected);
            return;
        }
    }
}

void rig_check_examples(struct rig *rig, const struct example *examples, size_t count)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        uint64_t untouched = load_example(rig, example->text)->untouched;
        check_example(rig, example, untouched, 0);
        check_example(rig, example, untouched, SKIPPING_LANES);
    }
}
