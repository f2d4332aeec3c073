"""A program in regions mode under the tools."""

import errno
import os
import signal
from types import SimpleNamespace

import pytest
from harness import BUILD, contents
from regions.puppetry import FINISHED, NEWEST, PAGE, Puppet

from .stepping import start_run, states


@pytest.fixture
def start(lab):
    """Starts a puppet under pkft-run, or with `restore` under pkft-restore."""
    puppets = []

    def start_one(*options, restore=False, **more):
        def launch(command, **variables):
            variables.update(more)
            if restore:
                return lab.start_restore(*options, **variables)
            return start_run(lab, *options, command=command, **variables)

        puppets.append(
            Puppet(SimpleNamespace(folder=lab.folder, jobs=lab.jobs, log=lab.log, start=launch))
        )
        return puppets[-1]

    yield start_one
    for puppet in puppets:
        puppet.dismiss()


def load(puppet):
    return puppet.begin().region("state", 3 * PAGE)


def save_steps(puppet, state, steps):
    for step in steps:
        puppet.fill(state, PAGE, step)
        puppet.save(step, f"blob-{step}")
    return puppet.digest(state, 3 * PAGE)


def await_restart(puppet, number):
    puppet.job.wait_until(lambda: f"restart {number} of" in puppet.job.errors())


def end(puppet):
    """It exits with 0 when its orders end."""
    puppet.dismiss()
    puppet.fifos = []
    return puppet.job.wait()


def leave_two_steps(start):
    puppet = start()
    save_steps(puppet, load(puppet), [1, 2])
    puppet.close(0)
    end(puppet).succeeded()


def test_it_is_restarted_after_a_crash_and_after_a_device_fault(lab, start):
    lab.gpu = ["--devices", "2", "--fault", "ecc", "--fault-kernel", "tracked"]
    puppet = start()
    digest = save_steps(puppet, load(puppet), [1, 2])
    os.kill(int(puppet.pid()), signal.SIGKILL)
    await_restart(puppet, 1)
    state = load(puppet)
    assert (puppet.resume(NEWEST), puppet.digest(state, 3 * PAGE)) == ("2 blob-2", digest)

    digest = save_steps(puppet, state, [3])
    puppet.tracked(state, PAGE, 9)
    puppet.send("digest", state, PAGE)
    await_restart(puppet, 2)
    assert "in place of GPU-" in puppet.job.errors()
    state = load(puppet)
    assert (puppet.resume(NEWEST), puppet.digest(state, 3 * PAGE)) == ("3 blob-3", digest)
    puppet.close(FINISHED)
    end(puppet).succeeded()
    assert states(lab) == {"job.1": "finished"}


def test_only_the_program_finishes_its_run_and_it_takes_no_cut_from_a_tool(lab, start):
    leave_two_steps(start)
    assert states(lab) == {"job.1": "unfinished"}
    puppet = start()
    load(puppet)
    puppet.resume(NEWEST)
    assert lab.plain([BUILD / "bin/pkft-ctl", "cut", lab.log]).status == 69
    puppet.job.process.terminate()
    assert puppet.job.wait().status == 143
    assert states(lab) == {"job.1": "unfinished"}


def test_a_run_without_a_step_is_joined_and_finished(lab, start):
    puppet = start("--restarts", 0)
    load(puppet)
    os.kill(int(puppet.pid()), signal.SIGKILL)
    assert puppet.job.wait().status == 137
    puppet = start()
    state = load(puppet)
    puppet.refuses(errno.ENOENT, "resume", NEWEST)
    save_steps(puppet, state, [1])
    puppet.close(FINISHED)
    end(puppet).succeeded()
    assert set(states(lab).values()) == {"finished"}


def test_each_rank_may_have_a_tool_of_its_own_but_is_not_restarted_alone(lab, start):
    ranks = []
    for rank in range(2):
        ranks.append(start(RANK=rank, WORLD_SIZE=2))
        save_steps(ranks[-1], load(ranks[-1]), [1])
    os.kill(int(ranks[1].pid()), signal.SIGKILL)
    outcome = ranks[1].job.wait()
    assert outcome.status == 137
    assert "not restarting one rank" in outcome.errors
    lab.crash(ranks[0].job)

    for rank in range(2):
        ranks[rank] = start(RANK=rank, WORLD_SIZE=2)
        load(ranks[rank])
        assert ranks[rank].resume(NEWEST) == "1 blob-1"
    for puppet in ranks:
        puppet.close(FINISHED)
    for puppet in ranks:
        end(puppet).succeeded()
    assert states(lab) == {"job.1": "finished"}


def test_a_given_epoch_is_the_step_that_it_resumes(start):
    leave_two_steps(start)
    puppet = start("--epoch", 1, restore=True)
    load(puppet)
    assert puppet.resume(NEWEST) == "1 blob-1"


@pytest.mark.parametrize(("tag", "status"), [("v1", 0), ("v2", 76)])
def test_a_rehearsal_ends_in_the_resume(lab, start, tag, status):
    leave_two_steps(start)
    before = contents(lab.log)
    puppet = start("--rehearse", restore=True)
    puppet.begin().region("state", 3 * PAGE, tag=tag)
    puppet.send("resume", NEWEST)
    outcome = puppet.job.wait()
    assert outcome.status == status, outcome.errors
    assert ("the rehearsal has passed" if status == 0 else '"state"') in outcome.errors
    assert contents(lab.log) == before
