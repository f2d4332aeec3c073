/* Reads identities from /proc, and matches one against the members of an earlier start. A wrong
 * match cannot give a wrong restore, since the replay checks every call; it only fails. */
#include "logger/identity.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"
#include "common/clock.h"
#include "common/units.h"
#include "common/util.h"
#include "logger/process.h"
#include "logger/run_name.h"

#define STARTING_NS SECOND

enum {
    STARTING_CPU_TICKS = 3
};

uint64_t identity_rank(char *const *environment)
{
    static const char *const variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                            "SLURM_PROCID"};
    uint64_t rank;
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (parse_count(strings_value(environment, variables[i]), &rank) == 0)
            return rank + 1;
    return 0;
}

static void describe(struct identity *identity, char *const *command, char *const *environment)
{
    char label[LABEL_BYTES];
    command_label(command, label);
    identity->rank = identity_rank(environment);
    identity->label = (struct likeness){checksum(label, strlen(label), identity->rank), 1};
    identity->arguments = (struct likeness){identity->rank, 1};
    for (; *command; command++)
        identity->arguments.digest =
            checksum(*command, strlen(*command) + 1, identity->arguments.digest);
}

/* A process that hides its environment has no rank. */
static bool read_identity(pid_t pid, struct identity *identity)
{
    struct process_stat stat;
    char **command = process_read_strings(pid, "cmdline");
    char **environment = process_read_strings(pid, "environ");
    bool is_there = command && *command && process_read_stat(pid, &stat) == 0;
    if (is_there) {
        *identity = (struct identity){.start_ticks = stat.start_ticks, .pid = (uint64_t)pid};
        describe(identity, command, environment);
    }
    free(command);
    free(environment);
    return is_there;
}

/* A program that ran in this same process, before an exec, is older too. */
static bool is_older(const struct identity *other, const struct identity *self)
{
    return other->start_ticks != self->start_ticks ? other->start_ticks < self->start_ticks
                                                   : other->pid <= self->pid;
}

static void count_if_older(struct identity *self, const struct identity *other)
{
    if (!is_older(other, self))
        return;
    self->arguments.place += other->arguments.digest == self->arguments.digest;
    self->label.place += other->label.digest == self->label.digest;
}

/* One that has only just been forked still shows its parent's arguments, until its exec. */
static bool is_older_and_starting(pid_t pid, const struct identity *self)
{
    struct process_stat stat;
    return process_read_stat(pid, &stat) == 0 && stat.is_busy &&
           stat.cpu_ticks < STARTING_CPU_TICKS &&
           is_older(&(struct identity){.start_ticks = stat.start_ticks, .pid = (uint64_t)pid},
                    self);
}

static bool read_relative(pid_t pid, const struct identity *self, uint64_t deadline_ns,
                          struct identity *relative)
{
    if ((uint64_t)pid == self->pid)
        return false;
    while (is_older_and_starting(pid, self) && clock_now_ns() < deadline_ns)
        clock_sleep_ns(MILLISECOND);
    return read_identity(pid, relative);
}

int family_read(struct family *family, pid_t program, pid_t root, struct error *error)
{
    if (!read_identity(program, &family->self))
        return error_set(error, -ESRCH, "cannot read how /proc/%d was started", program);

    uint64_t deadline_ns = clock_now_ns() + STARTING_NS;
    process_ids relatives = {0};
    int status = process_list_tree(root, &relatives);
    for (size_t i = 0; status == 0 && i < relatives.count; i++) {
        struct identity other;
        if (!read_relative(relatives.items[i], &family->self, deadline_ns, &other))
            continue;
        count_if_older(&family->self, &other);
        status = ARRAY_PUSH(&family->others, other);
    }
    free(relatives.items);
    return status < 0 ? error_set(error, status, "cannot list /proc: %s", strerror(-status)) : 0;
}

void family_release(struct family *family)
{
    free(family->others.items);
    *family = (struct family){0};
}

static bool is_same_program(const struct identity *a, const struct identity *b)
{
    return a->pid == b->pid && a->start_ticks == b->start_ticks &&
           a->arguments.digest == b->arguments.digest;
}

void family_count_member(struct family *family, const struct identity *member)
{
    identities *others = &family->others;
    for (size_t i = 0; i < others->count; i++) {
        if (is_same_program(&others->items[i], member)) {
            others->items[i] = others->items[--others->count];
            return;
        }
    }
    count_if_older(&family->self, member);
}

struct search {
    const struct family *family;
    const struct resume *resume;
};

static bool is_alike(struct likeness a, struct likeness b)
{
    return a.digest == b.digest && a.place == b.place;
}

static bool is_exact(const struct search *search, const struct resume_offer *offer)
{
    return is_alike(offer->identity.arguments, search->family->self.arguments);
}

static bool may_be_anothers(const struct search *search, const struct resume_offer *offer)
{
    const identities *others = &search->family->others;
    for (size_t i = 0; i < others->count; i++)
        if (others->items[i].arguments.digest == offer->identity.arguments.digest)
            return true;
    return false;
}

/* A place moves if a like process that gives no work ends sooner or later than it did before. */
static bool has_moved(const struct search *search, const struct resume_offer *offer)
{
    return offer->identity.arguments.digest == search->family->self.arguments.digest &&
           !may_be_anothers(search, offer);
}

/* Arguments may hold a temporary file's name, a port or a pid. */
static bool has_new_arguments(const struct search *search, const struct resume_offer *offer)
{
    return offer->epoch && is_alike(offer->identity.label, search->family->self.label) &&
           !may_be_anothers(search, offer);
}

static bool is_alone_in_its_rank(const struct resume *resume, const struct resume_offer *offer)
{
    size_t count = 0;
    for (size_t i = 0; i < resume->request->offer_count; i++)
        count += resume->offers[i].identity.rank == offer->identity.rank;
    return count == 1;
}

static bool has_new_program(const struct search *search, const struct resume_offer *offer)
{
    return offer->epoch && search->resume->request->other_command &&
           offer->identity.rank == search->family->self.rank &&
           is_alone_in_its_rank(search->resume, offer) && !may_be_anothers(search, offer);
}

static bool is_unknown(const struct search *search, const struct resume_offer *offer)
{
    (void)search;
    return offer->epoch && offer->identity.pid == 0;
}

uint64_t family_choose_offer(const struct family *family, const struct resume *resume)
{
    static bool (*const rules[])(const struct search *, const struct resume_offer *) = {
        is_exact, has_moved, has_new_arguments, has_new_program, is_unknown};
    struct search search = {family, resume};
    for (size_t rule = 0; rule < COUNT_OF(rules); rule++) {
        uint64_t chosen = RESUME_NEW_MEMBER, fitting = 0;
        for (uint64_t i = 0; i < resume->request->offer_count; i++) {
            if (resume_stage_of(resume, i) >= RESUME_TAKEN ||
                !rules[rule](&search, &resume->offers[i]))
                continue;
            chosen = i;
            fitting++;
        }
        if (fitting)
            return fitting == 1 ? chosen : RESUME_NEW_MEMBER;
    }
    return RESUME_NEW_MEMBER;
}

int identity_find_offer(struct resume *resume, pid_t program, struct identity *self,
                        uint64_t *offer, struct error *error)
{
    struct family family = {0};
    int status = family_read(&family, program, (pid_t)resume->request->tool, error);
    if (status == 0)
        status = resume_read(resume, error);
    for (size_t i = 0; status == 0 && i < resume->event_count; i++)
        if (resume->events[i].stage == RESUME_TAKEN)
            family_count_member(&family, &resume->events[i].process);
    *offer = status == 0 ? family_choose_offer(&family, resume) : RESUME_NEW_MEMBER;
    *self = family.self;
    family_release(&family);
    return status;
}
