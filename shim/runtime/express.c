/* A launch that takes a route writes only to its own lane, and reads only what seldom changes. */
#include "shim/runtime/express.h"

#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"
#include "shim/kernels/kernel.h"
#include "shim/objects/threads.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/gate.h"
#include "shim/runtime/mode.h"
#include "shim/runtime/resumable_launches.h"
#include "shim/runtime/taping.h"
#include "shim/runtime/work.h"

enum {
    ROUTE_BITS = 10,
    ROUTE_PROBES = 4,
    /* Enough for 800,000 launches a second between two visits of the pump. */
    LANE_SLOTS = 16384,
    CACHE_LINE = 64
};

struct route_key {
    entry_point real;
    CUfunction function;
    const void *place; /* the stream, or the context whose legacy stream it is */
    struct geometry geometry;
};

struct route {
    uint64_t generation; /* it is open while this is the current one */
    struct route_key key;
    const struct kernel *kernel;
    CUfunction launched; /* the twin, or the original */
    struct plain_launch launch;
};

struct lane {
    struct ring ring;
    uint64_t is_in_use;        /* between a launch's begin and its end */
    uint64_t is_abandoned;     /* its thread has ended */
    const struct route *taken; /* by the launch that is under way, */
    uint64_t arguments;        /* with this digest of its arguments */
    uint64_t thread;
    struct lane *next;
    struct route routes[(1 << ROUTE_BITS) + ROUTE_PROBES];
    struct plain_launch launches[LANE_SLOTS];
};

/* Written under the lock, and on a line of their own, since every launch reads them. */
static struct {
    _Alignas(CACHE_LINE) uint64_t generation;
    bool goes_by_count;
    int64_t launches_left; /* before the one that a cut by count must follow */
} shared = {.generation = 1};

static struct lane *lanes;

static HOT_THREAD_LOCAL struct lane *own_lane;
/* What the launch that this thread is taking through the lock asked for, and when. */
static __thread struct {
    struct route_key key;
    uint64_t generation;
} asked;

static inline struct route_key key_of(const struct call *call)
{
    const void *place = call->stream;
    if (call->stream == CU_STREAM_LEGACY)
        place = current_handle();
    return (struct route_key){call->real, call->launch.function, place, call->launch.geometry};
}

static inline bool is_same_key(const struct route_key *a, const struct route_key *b)
{
    return a->real == b->real && a->function == b->function && a->place == b->place &&
           memcmp(&a->geometry, &b->geometry, sizeof a->geometry) == 0;
}

/* The open route with that key, or else the best place for it. */
static inline struct route *probe(struct lane *lane, const struct route_key *key,
                                  uint64_t generation, bool *is_found)
{
    const struct geometry *shape = &key->geometry;
    uint64_t sizes = (uint64_t)shape->grid[0] << 32 ^ (uint64_t)shape->grid[1] << 20 ^
                     (uint64_t)shape->grid[2] << 12 ^ shape->block[0];
    uint64_t mixed = (uintptr_t)key->function + 3 * (uintptr_t)key->place + 5 * sizes;
    struct route *home = &lane->routes[mixed * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ROUTE_BITS)];

    for (struct route *route = home; route < home + ROUTE_PROBES; route++) {
        *is_found = route->generation == generation && is_same_key(&route->key, key);
        if (*is_found || route->generation != generation)
            return route;
    }
    return home;
}

static bool may_pass_before_cut(void)
{
    return !shared.goes_by_count ||
           __atomic_sub_fetch(&shared.launches_left, 1, __ATOMIC_RELAXED) >= 0;
}

static void leave(struct lane *lane)
{
    /* The launch is in the ring by now; pairs with the load in express_is_in_use(). */
    store_release(&lane->is_in_use, false);
}

bool express_begin(struct call *call)
{
    struct lane *lane = own_lane;
    if (!lane || !ring_room(&lane->ring, LANE_SLOTS, lane->ring.published))
        return false;

    /* Either a cut sees this store, or this load sees its express_close_routes(). */
    __atomic_store_n(&lane->is_in_use, true, __ATOMIC_SEQ_CST);
    uint64_t generation = __atomic_load_n(&shared.generation, __ATOMIC_SEQ_CST);

    bool is_found;
    struct route_key key = key_of(call);
    lane->taken = probe(lane, &key, generation, &is_found);
    if (!is_found ||
        !arguments_digest_alone(lane->taken->kernel, call->launch.arguments, &lane->arguments) ||
        !may_pass_before_cut()) {
        leave(lane);
        return false;
    }
    call->launch.function = lane->taken->launched;
    call->lane = lane;
    return true;
}

void express_end(struct call *call)
{
    struct lane *lane = call->lane;
    struct plain_launch *launch = &lane->launches[lane->ring.published % LANE_SLOTS];
    *launch = lane->taken->launch;
    launch->arguments = lane->arguments;
    ring_publish(&lane->ring, lane->ring.published + 1);
    leave(lane);
    taping_count_call();
}

void express_hand_over(struct call *call)
{
    const struct route *route = call->lane->taken;
    call->flags = call->kind->flags;
    call->context = route->launch.context;
    call->label.subject = route->kernel->name;
    call->entry.shape = route->launch.shape;
    call->entry.data = checksum_word(call->lane->arguments, 0);
    gate_admit();
    leave(call->lane);
}

static void abandon(void *lane)
{
    own_lane = NULL;
    /* A thread may be cancelled inside the driver. */
    leave(lane);
    /* The thread's last use of it; pairs with the acquire in express_collect(). */
    store_release(&((struct lane *)lane)->is_abandoned, true);
}

/* Without a lane, a thread's launches only take longer. */
static struct lane *open_lane(void)
{
    static pthread_key_t exit_hook;
    static bool has_exit_hook;
    has_exit_hook = has_exit_hook || pthread_key_create(&exit_hook, abandon) == 0;
    struct lane *lane = has_exit_hook ? calloc(1, sizeof *lane) : NULL;
    if (!lane || pthread_setspecific(exit_hook, lane) != 0) {
        free(lane);
        return NULL;
    }
    if (!lanes) /* so no thread is reading it */
        shared.goes_by_count = runtime.settings.interval_launches != 0;
    lane->thread = thread_identity();
    lane->next = lanes;
    lanes = lane;
    return lane;
}

/* The runtime did nothing for it but what work_note_plain_launches() does. A per-thread stream
 * needs an event behind each launch. */
static bool was_plain(const struct call *call)
{
    return succeeded(call) && is_recording() && runtime.mode == &replay_mode &&
           call->flags == (CALL_TAPED | CALL_WORK) && step_is_kernel(&call->launch.step) &&
           call->stream != CU_STREAM_PER_THREAD && !runtime.captures.count &&
           !resumable_needs_lock(call);
}

static void open_route(const struct call *call)
{
    const struct kernel *kernel =
        kernel_find(&runtime.modules, asked.key.function, call->context->handle);
    if (!kernel || !kernel->is_noted || !(own_lane = own_lane ?: open_lane()))
        return;

    bool is_found;
    *probe(own_lane, &asked.key, asked.generation, &is_found) = (struct route){
        .generation = asked.generation,
        .key = asked.key,
        .kernel = kernel,
        .launched = call->launch.function,
        .launch = {.label = call->entry.label,
                   .shape = call->entry.shape,
                   .context = call->context,
                   .stream = call->stream,
                   .kind = call->launch.step.kind},
    };
}

/* These are the frequent calls. Any other might end or change a kernel, a stream or a context. */
static bool leaves_routes_open(const struct call_kind *kind)
{
    return kind->flags & (CALL_WORK | CALL_SYNCS) || kind == &poll_call || kind == &answer_call ||
           kind == &pointer_call || kind == &allocate_call || kind == &free_call ||
           kind == &waiting_call || kind == &callback_call;
}

void express_note_begin(const struct call *call)
{
    if (call->kind == &launch_call) {
        asked.key = key_of(call);
        asked.generation = shared.generation;
    } else if (!leaves_routes_open(call->kind)) {
        express_close_routes();
    }
}

void express_note_end(const struct call *call)
{
    if (!leaves_routes_open(call->kind))
        express_close_routes();
    else if (call->kind == &launch_call && asked.generation == shared.generation && was_plain(call))
        open_route(call);
}

void express_close_routes(void)
{
    /* Pairs with the store and the load in express_begin(). */
    __atomic_fetch_add(&shared.generation, 1, __ATOMIC_SEQ_CST);
}

bool express_is_in_use(void)
{
    for (const struct lane *lane = lanes; lane; lane = lane->next)
        if (__atomic_load_n(&lane->is_in_use, __ATOMIC_SEQ_CST))
            return true;
    return false;
}

static void collect(struct lane *lane)
{
    uint64_t position = lane->ring.consumed;
    for (uint64_t left = ring_available(&lane->ring, position), count; left; left -= count) {
        count = min_u64(left, LANE_SLOTS - position % LANE_SLOTS);
        work_note_plain_launches(lane->thread, &lane->launches[position % LANE_SLOTS], count);
        position += count;
        ring_consume(&lane->ring, position);
    }
}

void express_collect(void)
{
    for (struct lane **link = &lanes, *lane; (lane = *link);) {
        bool is_abandoned = load_acquire(&lane->is_abandoned);
        collect(lane);
        if (is_abandoned) {
            *link = lane->next;
            free(lane);
        } else {
            link = &lane->next;
        }
    }
}

void express_count_down(void)
{
    if (!shared.goes_by_count)
        return;
    express_collect();
    uint64_t left = governor_launches_before_cut(&runtime.governor, runtime.launches);
    __atomic_store_n(&shared.launches_left, (int64_t)min_u64(left, INT64_MAX), __ATOMIC_RELAXED);
}
