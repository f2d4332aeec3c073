/* Which member a restarted process is taken for. */
#include <criterion/criterion.h>

#include "common/util.h"
#include "logger/identity.h"

#define NONE RESUME_NEW_MEMBER
#define PROCESS(arguments, place, label, label_place)                                              \
    ((struct identity){0, {arguments, place}, {label, label_place}, 1, 1})

static struct resume_request request;
static struct resume_offer offers[4];
static struct resume_event taken;
static struct resume resume = {.request = &request, .offers = offers, .events = &taken};
static struct identity neighbour;

TestSuite(identity, .timeout = 240);

static void offer(uint64_t epoch, struct identity identity)
{
    offers[request.offer_count++] = (struct resume_offer){.epoch = epoch, .identity = identity};
}

static uint64_t chosen_for(struct identity self)
{
    struct family family = {self, {&neighbour, neighbour.pid != 0, 1}};
    return family_choose_offer(&family, &resume);
}

Test(identity, arguments_count_before_the_order_of_starting)
{
    offer(1, PROCESS('a', 1, 'w', 1));
    offer(1, PROCESS('b', 1, 'w', 2));
    cr_expect_eq(chosen_for(PROCESS('b', 1, 'w', 1)), 1);
    cr_expect_eq(chosen_for(PROCESS('a', 1, 'w', 2)), 0);
    cr_expect_eq(chosen_for(PROCESS('c', 1, 'w', 3)), NONE);
    cr_expect_eq(chosen_for(PROCESS('c', 1, 'x', 1)), NONE);
}

Test(identity, twins_go_by_their_places_and_none_is_guessed)
{
    offer(1, PROCESS('a', 1, 'w', 1));
    offer(0, PROCESS('a', 2, 'w', 2));
    cr_expect_eq(chosen_for(PROCESS('a', 2, 'w', 2)), 1);
    cr_expect_eq(chosen_for(PROCESS('a', 3, 'w', 3)), NONE);
    taken = (struct resume_event){.offer = 0, .stage = RESUME_TAKEN};
    resume.event_count = 1;
    cr_expect_eq(chosen_for(PROCESS('a', 1, 'w', 1)), 1);
}

Test(identity, a_near_match_yields_to_a_living_process_that_has_the_members_arguments)
{
    offer(1, PROCESS('a', 1, 'w', 1));
    request.other_command = 1;
    struct identity near[] = {PROCESS('a', 2, 'w', 2), PROCESS('b', 1, 'w', 1),
                              PROCESS('b', 1, 'x', 1)};
    for (size_t i = 0; i < COUNT_OF(near); i++)
        cr_expect_eq(chosen_for(near[i]), 0, "%zu", i);
    neighbour = PROCESS('a', 1, 'w', 1);
    for (size_t i = 0; i < COUNT_OF(near); i++)
        cr_expect_eq(chosen_for(near[i]), NONE, "%zu", i);
}

Test(identity, another_program_needs_another_command_and_the_only_member_of_its_rank)
{
    offer(1, PROCESS('a', 1, 'w', 1));
    cr_expect_eq(chosen_for(PROCESS('b', 1, 'x', 1)), NONE);
    request.other_command = 1;
    offer(0, PROCESS('c', 1, 'y', 1));
    cr_expect_eq(chosen_for(PROCESS('b', 1, 'x', 1)), NONE);
    offers[1].identity.rank = 2;
    cr_expect_eq(chosen_for(PROCESS('b', 1, 'x', 1)), 0);
}

Test(identity, a_member_from_before_identities_goes_to_any_process)
{
    offer(1, (struct identity){0});
    cr_expect_eq(chosen_for(PROCESS('b', 1, 'x', 1)), 0);
}
