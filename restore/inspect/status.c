/* pkft-inspect status: the members' health, for people and as JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "restore/inspect/json.h"
#include "restore/inspect/metrics.h"
#include "restore/inspect/verbs.h"
#include "restore/text.h"

static void print_epoch(const struct health *health)
{
    const struct log_epoch *epoch = health->durable;
    char step[32] = "";
    if (has_step(epoch))
        snprintf(step, sizeof step, " (step %" PRIu64 ")", epoch->cut.step);
    print_line("  Last durable: epoch %" PRIu64 "%s, %s ago, with %s of GPU memory", epoch->number,
               step, format_duration(health->age_ns).text,
               format_size(epoch->protected_bytes).text);
    print_line("  Cost:         held %.2f%% of the time, last for %s; logs %s/s; %s on disk",
               100 * health->stall_share, format_duration(epoch->cut.stall_ns).text,
               format_size((uint64_t)health->bytes_per_second).text,
               format_size(health->member->disk_bytes).text);
    if (!has_step(epoch))
        print_line("  Tape:         %s, replayed in up to %s",
                   format_size(epoch->total_tape_bytes).text,
                   format_duration(health->member->replay_ns).text);
    if (health->run->medium.kind)
        print_line("  Storage:      %s; survives %s", health->run->medium.kind,
                   health->run->medium.survives);
}

static void print_health(const struct health *health)
{
    const struct member_view *view = health->member;
    print_line("%s%s%s: %s%s", run_id(health->run->run), view ? "/" : "",
               view ? view->member->name : "",
               health->is_protected ? "protected" : "not protected: ", health->reason.text);
    if (view && health->durable && !health->has_finished)
        print_epoch(health);
}

static json_t *health_object(const struct health *health)
{
    static const struct log_epoch none;
    const struct member_view *view = health->member;
    const struct log_epoch *epoch = health->durable ?: &none;
    bool known = health->durable, replays = known && !has_step(epoch);
    const struct field fields[] = {
        {"run", as_string(run_id(health->run->run))},
        {"name", as_string(health->run->run->name)},
        {"member", as_string(view ? view->member->name : NULL)},
        {"state",
         as_string(state_name(view ? view->member->status.state : health->run->run->state))},
        {"protected", json_boolean(health->is_protected)},
        {"reason", as_string(health->is_protected ? NULL : health->reason.text)},
        {"epoch", as_number_if(known, epoch->number)},
        {"step", as_number_if(known && !replays, epoch->cut.step)},
        {"time_ns", as_number_if(known, epoch->wall_ns)},
        {"age_ns", as_number_if(known, health->age_ns)},
        {"protected_bytes", as_number_if(known, epoch->protected_bytes)},
        {"stall_ns", as_number_if(known, epoch->cut.stall_ns)},
        {"stall_share", known ? json_real(health->stall_share) : json_null()},
        {"bytes_per_second", as_number_if(known, (uint64_t)health->bytes_per_second)},
        {"disk_bytes", as_number(view ? view->disk_bytes : 0)},
        {"tape_bytes", as_number_if(replays, epoch->total_tape_bytes)},
        {"replay_estimate_ns", as_number_if(replays, view ? view->replay_ns : 0)},
        {NULL, NULL},
    };
    return as_extended(json_object(), fields);
}

static int print_all(const healths *all, const struct request *request)
{
    if (request->texts[ASK_PROMETHEUS])
        return metrics_print(all);
    if (!request->json) {
        for (size_t i = 0; i < all->count; i++)
            print_health(&all->items[i]);
        return 0;
    }
    json_t *members = json_array();
    for (size_t i = 0; i < all->count; i++)
        members = as_appended(members, health_object(&all->items[i]));
    return print_json(
        OBJECT({"protected", json_boolean(health_is_good(all))}, {"members", members}));
}

int status_print(const struct view *view, const struct request *request, bool *is_good)
{
    healths all = {0};
    int status = health_judge(
        view, request->texts[ASK_MAX_AGE] ? &request->numbers[ASK_MAX_AGE] : NULL, &all);
    if (status == 0)
        status = print_all(&all, request);
    *is_good = health_is_good(&all);
    free(all.items);
    return status;
}
