"""Ranks that nothing but their launcher's variables ties together resume at one step."""

import errno

import pytest
from puppetry import FINISHED, NEWEST, prune


def rank(start, number, count=2, names=("RANK", "WORLD_SIZE"), **variables):
    """Its steps have only a blob, so it needs no GPU."""
    return start(**{names[0]: number, names[1]: count}, **variables)


def run_to(lab, start, last_steps):
    ranks = [rank(start, number) for number in range(2)]
    for each, last in zip(ranks, last_steps, strict=True):
        each.open()
        for step in range(1, last + 1):
            each.save(step, "old")
    crash(lab, ranks)


def crash(lab, ranks):
    for each in ranks:
        each.job.kill()
    lab.await_daemons()


def resumed(puppet):
    puppet.open()
    status, text = puppet.ask("resume", NEWEST)
    assert status in (0, -errno.ENOENT), text
    return text if status == 0 else None


@pytest.mark.parametrize(
    "names",
    [
        ("RANK", "WORLD_SIZE"),
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ],
)
def test_ranks_that_open_at_once_share_a_run_and_their_number_is_fixed(lab, start, names):
    ranks = [rank(start, number, 4, names) for number in range(4)]
    for each in ranks:
        each.send("open")
    for number, each in enumerate(ranks):
        assert each.receive() == (0, "")
        for step in range(1, 3 + number):
            each.save(step)
    assert ranks[2].steps() == "1 2 3? 4?"
    crash(lab, ranks)

    assert "has 4 ranks, and this job has 5" in rank(start, 4, 5, names).refuses(
        errno.EINVAL, "open"
    )
    assert len(lab.inspect("show")["members"]) == 4
    assert resumed(rank(start, 3, 4, names)) == "2"


@pytest.mark.parametrize("common", [0, 2])
@pytest.mark.parametrize("fast_one_lives", [True, False])
def test_a_slow_rank_ignores_what_a_fast_one_has_done_since(lab, start, common, fast_one_lives):
    run_to(lab, start, [4, common])
    expected = f"{common} old" if common else None
    fast = rank(start, 1)
    assert resumed(fast) == expected
    for step in range(common + 1, 6):
        fast.save(step, "new")
    if not fast_one_lives:
        crash(lab, [fast])

    slow = rank(start, 0)
    assert resumed(slow) == expected
    slow.save(common + 1, "new")
    crash(lab, [fast, slow])
    expected = f"{common + 1} new" if fast_one_lives else expected
    assert [resumed(rank(start, number)) for number in range(2)] == [expected] * 2


def test_the_step_that_a_restarted_rank_has_chosen_stays_in_the_others_logs(lab, start):
    ahead, behind = rank(start, 0), rank(start, 1, PKFT_KEEP=1)
    ahead.open()
    behind.open()
    behind.save(1, "old")
    for step in range(1, 6):
        ahead.save(step, "old")
    ahead.job.kill()
    again = rank(start, 0)
    again.open()
    (message,) = again.messages()
    assert "while others still run" in message
    again.close(0)

    for step in range(2, 6):
        behind.save(step, "old")
    behind.close(0)
    prune(lab)
    assert [resumed(again), resumed(behind)] == ["1 old"] * 2


def test_a_rank_that_has_finished_resumes_with_those_that_have_not(lab, start):
    early, late = rank(start, 0), rank(start, 1)
    early.open()
    late.open()
    for each in (early, late):
        each.save(1, "one")
    early.save(2)
    early.close(FINISHED)
    crash(lab, [early, late])
    assert [resumed(rank(start, number)) for number in range(2)] == ["1 one"] * 2


def test_a_run_that_the_others_have_just_finished_still_awaits_a_slow_rank(lab, start):
    ranks = [rank(start, 0), rank(start, 1)]
    for each in ranks:
        each.open()
    for each in ranks:
        each.save(1, "last")
    ranks[0].close(FINISHED)
    crash(lab, ranks)

    ranks = [rank(start, 1), rank(start, 0)]
    for each in ranks:
        assert resumed(each) == "1 last"
        each.close(FINISHED)
    assert [resumed(each) for each in ranks] == [None, None]
    assert len(lab.inspect("list")["runs"]) == 2


def test_the_standbys_of_a_job_take_over_at_one_step(lab, start):
    owners = [rank(start, 0), rank(start, 1)]
    for each in owners:
        each.open()
    for each, last in zip(owners, (3, 2), strict=True):
        for step in range(1, last + 1):
            each.save(step, "old")
    standbys = [start(follows=True, RANK=number, WORLD_SIZE=2) for number in range(2)]
    for each in standbys:
        each.open()
        each.send("resume", NEWEST)
    for each in owners:
        each.job.kill()
    for each in standbys:
        assert each.receive() == (0, "2 old")
        each.save(3, "new")
    assert standbys[0].steps() == "1 2 3"
