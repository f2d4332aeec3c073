"""Commands of several processes: wrapper scripts, forks, execs and probes."""

import os
import re
import signal
import sys

import pytest
from harness import BUILD, SOURCE, thread_states

WORKER = BUILD / "tests/e2e/members/worker"
POOL = SOURCE / "tests/e2e/members/pool.py"
SETTINGS = {"PKFT_INTERVAL": "1launches", "W": WORKER}


def result(seed):
    word = 1
    for _ in range(4):
        word = (word * 1664525 + seed) % 2**32
    return f"{seed}: {word}"


def shell(script):
    return ["sh", "-c", script]


def start(lab, command, **variables):
    tool = [BUILD / "bin/pkft-run", "--dir", lab.log, "--name", "job", "--restarts", 0, "--"]
    return lab.start([*tool, *command], **{**SETTINGS, **variables})


def start_preloaded(lab, command, **variables):
    return lab.start_protected(command, **{**SETTINGS, **variables})


def restore(lab, *options, **variables):
    return lab.restore(*options, **{**SETTINGS, **variables})


def members(lab):
    """Of the one run that there must be."""
    runs = lab.inspect("list")["runs"]
    assert len(runs) <= 1
    return {member["name"]: member for run in runs for member in run["members"]}


def state(lab):
    assert lab.inspect("verify")["ok"]
    return lab.inspect("show")["state"]


def parents(lab):
    """For each member, whether each of its branches resumed an epoch."""
    shown = lab.inspect("show")["members"]
    return {m["name"]: [bool(branch["parent"]) for branch in m["branches"]] for m in shown}


def await_work(lab, job, count, epochs=2):
    def is_logged():
        counts = [member["epoch_count"] for member in members(lab).values()]
        return counts and min(counts) >= epochs

    job.wait_until(lambda: len(job.output().splitlines()) >= count and is_logged())


def crash(lab, command, count, launch=start, epochs=2, **variables):
    """Kills the command once `count` processes have worked."""
    job = launch(lab, command, TEST_HOLD=1, **variables)
    await_work(lab, job, count, epochs)
    return lab.crash(job)


def restored(outcome):
    """The members that went live; "" stands for a run's only one."""
    return sorted(re.findall(r"^pkft: restored ?(\S*) epoch", outcome.errors, re.MULTILINE))


def check_finished(lab, outcome, seeds, live):
    assert sorted(outcome.succeeded().output.splitlines()) == [result(seed) for seed in seeds]
    assert restored(outcome) == live, outcome.errors
    assert len(outcome.messages) == len(live), outcome.errors
    assert "never reached" not in outcome.errors
    assert state(lab) == "finished"


both_launches = pytest.mark.parametrize("launch", [start, start_preloaded])


@both_launches
def test_a_finished_stage_runs_afresh_the_next_resumes_and_a_later_one_joins(lab, launch):
    crash(lab, shell("$W work=1 && $W work=2 hold && $W work=3"), 2, launch)
    before = {path: path.read_bytes() for path in lab.log.rglob("*.seg")}
    outcome = restore(lab)
    check_finished(lab, outcome, [1, 2, 3], ["worker-2"])
    assert "worker-1 afresh, as it had finished" in outcome.errors
    assert parents(lab) == {
        "worker-1": [False, False],
        "worker-2": [False, True],
        "worker-3": [False],
    }
    assert all(path.read_bytes() == content for path, content in before.items())


def test_pkft_run_resumes_like_stages_after_each_of_two_crashes(lab):
    command = shell("for S in 1 2 3; do export S; $W 'work=$S' \\$AT$S || exit; done")
    crash(lab, command, 2, AT2="hold")
    assert restored(crash(lab, command, 3, AT3="hold")) == ["worker-2"]
    check_finished(lab, start(lab, command).wait(), [1, 2, 3], ["worker-3"])


def test_a_member_with_no_epoch_runs_afresh(lab):
    command = shell("$W work=1 hold & PKFT_INTERVAL=1h $W await=go work=2 hold & wait")
    job = start(lab, command, TEST_HOLD=1)
    await_work(lab, job, 1)
    (lab.folder / "go").touch()
    job.wait_until(lambda: result(2) in job.output())
    lab.crash(job)
    assert members(lab)["worker-2"]["epoch_count"] == 0
    check_finished(lab, restore(lab), [1, 2], ["worker-1"])
    assert parents(lab)["worker-2"] == [False, False]


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("$W $A work=1 $B hold", "$W $A work=2 $B hold", ["worker-1", "worker-2"]),
        ("S=1 $W $A 'work=$S' $B hold", "S=2 $W $A 'work=$S' $B hold", ["worker-1", "worker-2"]),
        (
            "RANK=1 $W $A 'work=$RANK' $B hold",
            "RANK=2 $W $A 'work=$RANK' $B hold",
            ["rank-1", "rank-2"],
        ),
    ],
    ids=["arguments", "twins", "ranks"],
)
def test_concurrent_members_are_found_in_whichever_order_they_come(lab, first, second, names):
    """Twins have only the order in which they are started; the others do not need even that."""
    script = (
        "A='await=$AFTER' B='touch=$THEN'\n"
        f"one() {{ AFTER=$1 THEN=$2 {first} & }}; two() {{ AFTER=$1 THEN=$2 {second} & }}\n"
        'eval "$PLAN"; wait'
    )
    crash(lab, shell(script), 2, PLAN="one '' a; two a ''")
    plan = "one b ''; two '' b" if "S=" in first else "two '' b; one b ''"
    check_finished(lab, restore(lab, PLAN=plan), [1, 2], names)


def test_twins_that_have_swapped_their_work_are_refused(lab):
    script = "S=$X $W 'work=$S' hold & S=$Y $W 'work=$S' hold & wait"
    crash(lab, shell(script), 2, X=1, Y=2)
    outcome = restore(lab, X=2, Y=1)
    assert (outcome.status, outcome.output) == (76, ""), outcome.errors
    check_finished(lab, restore(lab, X=1, Y=2), [1, 2], ["worker-1", "worker-2"])


@pytest.mark.parametrize(
    "script",
    [
        "$W probe; $W probe=100000; $W work=1 hold",
        "J=probe $W '$J' '$K'; J=probe=9 $W '$J' '$K'; J=work=1 K=hold $W '$J' '$K'",
        "rm -f a b; $W probe touch=a await=b & $W await=a work=1 touch=b hold; wait",
        "$W fork=probe fork=probe=100000 work=1 hold",
        "CUDA_VISIBLE_DEVICES= ./other init; $W work=1 hold",
    ],
    ids=["before", "same command", "beside", "forked", "no GPU"],
)
def test_a_probe_takes_no_member(lab, script):
    (lab.folder / "other").symlink_to(WORKER)
    crash(lab, shell(script), 1)
    check_finished(lab, restore(lab), [1], [""])
    assert parents(lab) == {"worker-1": [False, True]}


@both_launches
def test_an_exec_finishes_its_member_and_frees_it(lab, launch):
    job = launch(lab, [WORKER, "work=1", "exec", WORKER, "work=2", "hold"], TEST_HOLD=1)
    await_work(lab, job, 2)
    job.wait_until(lambda: members(lab)["worker-1"]["state"] == "finished")
    assert members(lab)["worker-2"]["state"] == "running"
    lab.crash(job)
    check_finished(lab, restore(lab), [1, 2], ["worker-2"])


def test_a_restored_process_can_exec_another(lab):
    crash(lab, [WORKER, "work=1", "hold", "exec", WORKER, "work=2"], 1)
    check_finished(lab, restore(lab), [1, 2], [""])
    assert parents(lab) == {"worker-1": [False, True], "worker-2": [False]}


def test_forked_children_neither_finish_nor_hold_their_parents_member(lab):
    steps = ["fork=skip", "probe", "fork=skip", "work=1", "fork=skip", "background=hold", "hold"]
    job = start_preloaded(lab, [WORKER, *steps], TEST_HOLD=1)
    await_work(lab, job, 1)
    job.process.kill()
    try:
        lab.await_daemons()
    finally:
        os.killpg(job.process.pid, signal.SIGKILL)
    assert state(lab) == "unfinished"
    check_finished(lab, restore(lab), [1], [""])


def test_a_child_that_is_forked_before_cuinit_is_protected(lab):
    crash(lab, [WORKER, "early", "fork=work=1", "work=2", "hold"], 2)
    check_finished(lab, restore(lab), [1, 2], ["worker-2"])


@pytest.mark.slow_unsanitized
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing_workers_find_their_members(lab, method):
    crash(lab, [sys.executable, POOL, method], 3, epochs=1, ORDER="12", PKFT_INTERVAL="10ms")
    outcome = restore(lab, ORDER="21").succeeded()
    assert outcome.output == "2: 2000\n1: 1000\n3: 3000\n"
    assert len(restored(outcome)) == len(outcome.messages) == 3, outcome.errors
    assert state(lab) == "finished"


@pytest.mark.parametrize("how", ["", "exec"])
def test_the_wrapper_is_the_command_with_or_without_exec(lab, how):
    (lab.folder / "sub").mkdir()
    (lab.folder / "job.sh").write_text(f"cd sub && export S=5 && {how} $W 'work=$S' hold\n")
    crash(lab, ["sh", "job.sh"], 1)
    shown = lab.inspect("show")
    assert (shown["command"], shown["directory"]) == (["sh", "job.sh"], str(lab.folder))
    check_finished(lab, restore(lab), [5], [""])


def test_an_orphan_stays_in_its_run(lab):
    crash(
        lab,
        shell("rm -f a b; ($W await=a work=1 touch=b hold &); $W touch=a await=b work=2 hold"),
        2,
    )
    assert list(members(lab)) == ["worker-1", "worker-2"]


def test_arguments_that_differ_each_time_do_not_hide_a_member(lab):
    crash(lab, shell("$W work=1 skip=$$ && $W work=2 skip=$$ hold"), 2)
    check_finished(lab, restore(lab), [1, 2], ["worker-2"])


def test_a_wrapper_cannot_hide_a_members_failure(lab):
    crash(lab, shell("$W work=1; $W 'work=$S' hold; true"), 2, S=2)
    log = {path: path.read_bytes() for path in lab.log.glob("*/worker-2/*")}

    outcome = restore(lab, S=3)
    assert outcome.status == 76
    assert "cannot restore worker-2: the program has diverged" in outcome.errors
    outcome = restore(lab, S=2, DIE_AFTER=0)
    assert outcome.status == 76
    assert "member worker-2 ended before the cut" in outcome.errors
    assert {path: path.read_bytes() for path in lab.log.glob("*/worker-2/*")} == log
    assert state(lab) == "unfinished"


def test_a_difference_before_the_first_work_is_still_a_divergence(lab):
    crash(lab, [WORKER, "probe=$SIZE", "work=1", "hold"], 1, SIZE=4096)
    outcome = restore(lab, SIZE=8192)
    assert outcome.status == 76
    assert re.search("at call 2 of .* calls cuMemAlloc", outcome.errors), outcome.errors


def test_members_that_are_never_reached_are_named(lab):
    script = "$W work=1 touch=a hold & $SKIP $W await=a work=2 hold; wait; exit $STATUS"
    crash(lab, shell(script), 2)
    outcome = restore(lab, "--epoch", "1")
    assert (outcome.status, outcome.output) == (64, "")
    assert "--epoch needs one unfinished member" in outcome.errors

    outcome = restore(lab, command=["true"])
    assert (outcome.status, outcome.errors.count("never reached")) == (76, 2)
    outcome = restore(lab, SKIP="true", STATUS=3)
    assert (outcome.status, restored(outcome)) == (3, ["worker-1"])
    assert "member worker-2 was never reached" in outcome.errors
    assert state(lab) == "unfinished"


def test_a_run_is_finished_only_by_its_whole_command(lab):
    command = shell("$W work=1; exit $STATUS")
    assert start(lab, command, STATUS=3).wait().status == 3
    assert (members(lab)["worker-1"]["state"], state(lab)) == ("finished", "unfinished")
    check_finished(lab, start(lab, command).wait(), [1], [])


def has_ended(pid):
    return thread_states(pid) <= {"Z", "X"}


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGKILL), (os.kill, signal.SIGTERM)],
)
def test_nothing_outlives_the_tool(lab, send, number):
    command = shell("(setsid $W work=1 touch=a hold &); $W await=a work=2 hold; true")
    job = start(lab, command, TEST_HOLD=1)
    await_work(lab, job, 2)
    programs = [member["pid"] for member in members(lab).values()]
    try:
        send(job.process.pid, number)
        job.wait()
        outcome = restore(lab, command=shell("$W work=1 touch=a hold; $W await=a work=2 hold"))
        assert all(map(has_ended, programs))
    finally:
        for pid in programs:
            if not has_ended(pid):
                os.kill(pid, signal.SIGKILL)
    check_finished(lab, outcome, [1, 2], ["worker-1", "worker-2"])


@both_launches
def test_the_program_sees_none_of_pkfts_helpers(lab, launch):
    """With a cache of its own, so that pkft-ptx has to run as well as pkft-logd."""
    command = [WORKER, "count-children", "work=1", "no-child", "hold"]
    cache = {"XDG_CACHE_HOME": lab.folder / "cache"}
    crash(lab, command, 1, launch, **cache)
    assert lab.member()["kernels"][0]["tracked"]
    check_finished(lab, restore(lab, **cache), [1], [""])
