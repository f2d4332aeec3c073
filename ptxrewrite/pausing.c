/* A kernel becomes this. Nothing is alive across the call, so it causes no spills; and invariant
 * registers are computed again instead of saved, so that ptxas still knows what they are.
 *
 *     top:       the invariants that are alive at a safepoint
 *                if resuming, goto restore
 *                ... if the block has reached the target, goto save N;  go N: ...
 *     save N:    store the live registers and memory; pkft_pause(); resuming = true; goto top
 *     restore:   load them; goto go N */
#include "ptxrewrite/pausing.h"

#include <errno.h>
#include <stddef.h>

#include "ptxrewrite/saving.h"

enum {
    OLDEST_VERSION = 7, /* of PTX, that has all that a pause needs */
    PAUSE_ARGUMENTS = 5,
};

#define TEXT(...) emit_text(saver->emitter, __VA_ARGS__)
#define LOAD_FIELD(into, field)                                                                    \
    TEXT("ld.param.u64 " into ", [~launch+%zu]", offsetof(struct pause_launch, field))

static void label(struct saver *saver, const char *role, unsigned number)
{
    emit_label(saver->emitter, role, number);
}

/* `result` says whether an index is 0, 0, 0, and `condition` holds. */
static void test_first(struct saver *saver, const char *result, const char *index,
                       const char *condition)
{
    TEXT("mov.u32 ~u, %%%s.x", index);
    for (const char *axis = "yz"; *axis; axis++) {
        TEXT("mov.u32 ~v, %%%s.%c", index, *axis);
        TEXT("or.b32 ~u, ~u, ~v");
    }
    TEXT("setp.eq%s.u32 %s, ~u, 0%s%s", *condition ? ".and" : "", result, *condition ? ", " : "",
         condition);
}

/* The leader reads host memory, at most once in a while, and sets the target. It is at least the
 * next safepoint, before which the kernel's own barrier shows it to every block. */
static void poll_host(struct saver *saver)
{
    unsigned number = saver->loops++;
    TEXT("@!~leader bra ~polled%u", number);
    LOAD_FIELD("~c", signals);
    TEXT("mov.u64 ~a, %%globaltimer");
    TEXT("ld.global.u64 ~b, [~c+%zu]", offsetof(struct pause_signals, next_poll_ns));
    TEXT("setp.lt.or.u64 ~p, ~a, ~b, ~stop");
    TEXT("@~p bra ~polled%u", number);
    TEXT("add.u64 ~a, ~a, %d", PAUSE_POLL_PERIOD_NS);
    TEXT("st.global.u64 [~c+%zu], ~a", offsetof(struct pause_signals, next_poll_ns));

    LOAD_FIELD("~a", posts);
    TEXT("ld.relaxed.sys.global.u64 ~a, [~a+%zu]", offsetof(struct pause_posts, request));
    TEXT("ld.global.u64 ~b, [~c+%zu]", offsetof(struct pause_signals, last_request));
    TEXT("setp.eq.u64 ~p, ~a, ~b");
    TEXT("@~p bra ~polled%u", number);
    TEXT("st.global.u64 [~c+%zu], ~a", offsetof(struct pause_signals, last_request));
    TEXT("and.b64 ~a, ~a, 0xffffffff");
    TEXT("setp.ne.u64 ~p, ~a, 0");
    TEXT("add.u64 ~a, ~a, ~passed");
    TEXT("not.b64 ~a, ~a");
    TEXT("@~p red.relaxed.gpu.global.max.u64 [~c+%zu], ~a",
         offsetof(struct pause_signals, inverted_target));
    label(saver, "polled", number);
}

/* It stands in for the safepoint's barrier. `stop` is false whenever the kernel's own code runs. */
static void check_target(struct saver *saver, unsigned number)
{
    TEXT("@!~master bra ~vote%u", number);
    TEXT("add.u64 ~passed, ~passed, 1");
    LOAD_FIELD("~c", signals);
    TEXT("ld.relaxed.gpu.global.u64 ~a, [~c+%zu]", offsetof(struct pause_signals, inverted_target));
    TEXT("not.b64 ~a, ~a");
    TEXT("setp.le.u64 ~stop, ~a, ~passed");
    poll_host(saver);
    label(saver, "vote", number);
    TEXT("barrier.red.or.pred ~stop, 0, ~stop");
    TEXT("@~stop bra ~save%u", number);
    label(saver, "go", number);
}

static void post(struct saver *saver, size_t offset)
{
    LOAD_FIELD("~c", posts);
    TEXT("@~leader st.relaxed.sys.global.u64 [~c+%zu], ~a", offset);
    TEXT("ret");
}

static void add_ends(struct saver *saver)
{
    label(saver, "end", 0);
    LOAD_FIELD("~a", serial);
    post(saver, offsetof(struct pause_posts, ended));
    label(saver, "check", 0);
    saving_digest_anchors(saver);
    post(saver, offsetof(struct pause_posts, anchors));
}

static void call_pause(struct saver *saver)
{
    /* The first arguments are the first fields of the launch. */
    for (unsigned i = 0; i < PAUSE_ARGUMENTS; i++) {
        TEXT(".param .b64 ~argument%u", i);
        if (i + 1 < PAUSE_ARGUMENTS)
            TEXT("ld.param.u64 ~a, [~launch+%zu]", i * sizeof(uint64_t));
        TEXT("st.param.b64 [~argument%u], %s", i, i + 1 < PAUSE_ARGUMENTS ? "~a" : "~passed");
    }
    TEXT("call " PAUSE_FUNCTION ", (~argument0, ~argument1, ~argument2, ~argument3, ~argument4)");
}

static void add_saves(struct saver *saver)
{
    const struct flow *flow = saver->addresses->flow;
    for (uint32_t node = 0; node < flow->node_count; node++) {
        if (!flow->nodes[node].is_safepoint)
            continue;
        label(saver, "save", node);
        saving_find_state(saver);
        saving_move_registers(saver, &flow->nodes[node], SAVE);
        TEXT("st.global.u32 [~state+%zu], %u", offsetof(struct saved_thread, safepoint), node);
        TEXT("bra ~pause0");
    }
    label(saver, "pause", 0);
    TEXT("st.global.u64 [~state+%zu], ~passed", offsetof(struct saved_thread, safepoints_passed));
    saving_move_memory(saver, SAVE);
    saving_digest_anchors(saver);
    LOAD_FIELD("~c", area);
    TEXT("@~leader st.global.u64 [~c], ~a");
    call_pause(saver);
    TEXT("mov.pred ~resuming, 1");
    TEXT("bra ~top0");
}

static void add_restores(struct saver *saver)
{
    const struct flow *flow = saver->addresses->flow;
    label(saver, "restore", 0);
    saving_find_state(saver);
    saving_move_memory(saver, RESTORE);
    TEXT("ld.global.u64 ~passed, [~state+%zu]", offsetof(struct saved_thread, safepoints_passed));
    poll_host(saver);
    for (uint32_t node = 0; node < flow->node_count; node++) {
        if (!flow->nodes[node].is_safepoint)
            continue;
        TEXT("ld.global.u32 ~u, [~state+%zu]", offsetof(struct saved_thread, safepoint));
        TEXT("setp.ne.u32 ~p, ~u, %u", node);
        TEXT("@~p bra ~elsewhere%u", node);
        saving_move_registers(saver, &flow->nodes[node], RESTORE);
        TEXT("bra ~go%u", node);
        label(saver, "elsewhere", node);
    }
    TEXT("trap");
}

static void hoist_writer(const struct flow *flow, uint32_t number, bool *is_hoisted)
{
    if (flow->registers[number].is_invariant)
        is_hoisted[flow->registers[number].writers->number] = true;
}

/* An invariant's inputs stand before it, so one pass backwards finds them all. */
static bool *choose_hoisted(struct flow *flow)
{
    bool *is_hoisted = flow_allocate(flow, flow->node_count, sizeof(bool));
    for (uint32_t node = 0; is_hoisted && node < flow->node_count; node++)
        FOR_EACH_LINK (alive, flow->nodes[node].alive)
            hoist_writer(flow, alive->number, is_hoisted);
    for (uint32_t node = flow->node_count; is_hoisted && node-- > 0;)
        FOR_EACH_LINK (read, is_hoisted[node] ? flow->nodes[node].reads : NULL)
            hoist_writer(flow, read->number, is_hoisted);
    return is_hoisted;
}

static void place_node(struct saver *saver, uint32_t node)
{
    struct ptx_statement *statement = saver->addresses->flow->nodes[node].statement;
    const struct ptx_operand *guard = statement->instruction.guard;
    saving_update_tag(saver, node);
    if (saver->addresses->flow->nodes[node].is_safepoint)
        check_target(saver, node);
    else if (flow_is(&statement->instruction, " ret exit "))
        TEXT("%s%s bra ~end0", !guard ? "" : guard->negated ? "@!" : "@", guard ? guard->name : "");
    else
        emit_statement(saver->emitter, statement);
}

static void add_start(struct saver *saver, const bool *is_hoisted)
{
    TEXT(".reg .b64 ~passed");
    TEXT(".reg .pred ~master, ~leader, ~stop, ~resuming");
    LOAD_FIELD("~a", mode);
    TEXT("setp.eq.u64 ~resuming, ~a, %d", PAUSE_MODE_RESUME);
    label(saver, "top", 0);
    test_first(saver, "~master", "tid", "");
    test_first(saver, "~leader", "ctaid", "~master");
    TEXT("mov.pred ~stop, 0");
    for (uint32_t node = 0; node < saver->addresses->flow->node_count; node++)
        if (is_hoisted[node])
            place_node(saver, node);
    TEXT("@~resuming bra ~restore0");
    LOAD_FIELD("~a", mode);
    TEXT("setp.eq.u64 ~p, ~a, %d", PAUSE_MODE_CHECK);
    TEXT("@~p bra ~check0");
    TEXT("mov.u64 ~passed, 0");
    poll_host(saver);
}

static bool is_declaration(const struct ptx_statement *statement)
{
    return statement->kind == PTX_STATEMENT_VARIABLE &&
           statement->variable->space != PTX_SPACE_PARAM;
}

/* Takes the declarations, and the hoisted instructions, out of the body. */
static struct ptx_statement *take_declarations(struct saver *saver, struct ptx_statement *body,
                                               const bool *is_hoisted)
{
    const struct node *nodes = saver->addresses->flow->nodes;
    uint32_t node = 0;
    for (struct ptx_statement **link = &body, *statement; (statement = *link);) {
        bool is_taken =
            statement == nodes[node].statement ? is_hoisted[node++] : is_declaration(statement);
        if (!is_taken) {
            link = &statement->next;
            continue;
        }
        *link = statement->next;
        if (is_declaration(statement))
            emit_statement(saver->emitter, statement);
    }
    return body;
}

static void add_body(struct saver *saver, struct ptx_statement *body, const bool *is_hoisted)
{
    const struct flow *flow = saver->addresses->flow;
    uint32_t node = 0;
    for (struct ptx_statement *next; body; body = next) {
        next = body->next;
        while (node < flow->node_count && is_hoisted[node])
            node++;
        if (body == flow->nodes[node].statement)
            place_node(saver, node++);
        else
            emit_statement(saver->emitter, body);
    }
}

static void add_parameter(struct emitter *emitter, struct ptx_function *kernel)
{
    static const uint64_t bytes = sizeof(struct pause_launch);
    struct arena *arena = &emitter->module->arena;
    struct ptx_variable launch = {.name = arena_printf(arena, "%slaunch", emitter->prefix),
                                  .function = kernel,
                                  .space = PTX_SPACE_PARAM,
                                  .type = PTX_TYPE_B8,
                                  .vector = 1,
                                  .alignment = sizeof(uint64_t),
                                  .dimension_count = 1,
                                  .dimensions = &bytes};
    struct ptx_variable **parameters =
        arena_allocate(arena, (kernel->parameter_count + 1) * sizeof(void *));
    emitter->failed |= !launch.name || !parameters;
    if (!parameters)
        return;
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        parameters[i] = kernel->parameters[i];
    parameters[kernel->parameter_count++] = emit_copy(emitter, &launch, sizeof launch);
    kernel->parameters = parameters;
}

static void declare_pause(struct emitter *emitter)
{
    struct ptx_module *module = emitter->module;
    struct ptx_statement declaration = {
        module->statements, PTX_STATEMENT_DIRECTIVE,
        .directive = {"visible", ".func " PAUSE_FUNCTION "(.param .b64 signals, .param .b64 posts, "
                                 ".param .b64 area, .param .b64 serial, .param .b64 passed);"}};
    module->statements = emit_copy(emitter, &declaration, sizeof declaration);
    if (module->version_major < OLDEST_VERSION) {
        module->version_major = OLDEST_VERSION;
        module->version_minor = 0;
    }
}

int pausing_add(struct ptx_module *module, struct ptx_function *kernel, struct addresses *addresses,
                const struct relocation *plan, struct pause_layout *layout)
{
    struct emitter emitter;
    struct saver saver = {.emitter = &emitter, .addresses = addresses, .plan = plan};
    const bool *is_hoisted = choose_hoisted(addresses->flow);
    if (!is_hoisted)
        return -ENOMEM;

    struct ptx_statement *body = kernel->body;
    emitter_start(&emitter, module);
    kernel->body = NULL;
    emitter_enter(&emitter, kernel);
    body = take_declarations(&saver, body, is_hoisted);
    saving_start(&saver);
    add_start(&saver, is_hoisted);
    add_body(&saver, body, is_hoisted);
    add_ends(&saver);
    add_saves(&saver);
    add_restores(&saver);
    add_parameter(&emitter, kernel);
    declare_pause(&emitter);
    *layout = saver.layout;
    return emitter.failed || addresses->flow->failed ? -ENOMEM : 0;
}
