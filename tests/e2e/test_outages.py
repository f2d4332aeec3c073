"""With the daemon stopped or dead, or the disk full, the program runs on, says so once, and is
protected again when the cause has gone."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import BUILD, Lab, thread_states

PACED = [BUILD / "tests/e2e/programs/scenario", "paced"]
STEPS = 6

only_if_long = pytest.mark.skipif(
    not os.environ.get("TEST_LONG"), reason="`make check-outages` runs it"
)


class Paced:
    """A protected program that cuts at each launch, and takes its steps when it is told to."""

    def __init__(self, lab, *variant, **settings):
        self.lab = lab
        self.command = [*PACED, *variant]
        self.pace = lab.folder / "pace"
        settings = {"PKFT_INTERVAL": "1launch", "TEST_HOLD": 1, "TEST_PACE": self.pace, **settings}
        self.job = lab.start_protected(self.command, **settings)

    def start_again(self, *options):
        """Starts a restore, and holds it in its replay, behind the first step."""
        self.allow(0)
        self.job = self.lab.start_restore(*options, TEST_HOLD=1, TEST_PACE=self.pace)
        self.go_to(1)

    def reason(self):
        """Why `status` says that it is not protected."""
        (health,) = self.lab.inspect("status")["members"]
        return health["reason"] or ""

    def allow(self, steps):
        self.pace.write_bytes(bytes(steps))

    def go_to(self, step):
        self.allow(step)
        self.job.wait_until(lambda: self.job.output().count("step") == step)

    def newest(self):
        epochs = self.lab.member()["epochs"] if self.lab.epoch_count() else []
        return epochs[-1] if epochs else {"launches": 0}

    def go_durably_to(self, step):
        self.go_to(step)
        self.job.wait_until(lambda: self.newest()["launches"] >= step)

    def await_message(self, words, count=1):
        self.job.wait_until(lambda: self.job.errors().count(words) >= count)

    def signal_daemon(self, number):
        pid = self.lab.member()["daemon_pid"]
        os.kill(pid, number)
        return pid

    def suspend(self):
        pid = self.lab.member()["pid"]
        os.killpg(self.job.process.pid, signal.SIGSTOP)
        self.job.wait_until(lambda: thread_states(pid) == {"T"})

    def kibibytes(self, field="RssAnon"):
        return resident(self.job.process.pid, field)

    def crash_and_restore(self, outages=1):
        """Gives the causes of the outages, each of which has ended."""
        self.await_message("protected again", outages)
        said = self.lab.crash(self.job).messages
        newest = self.newest()["number"]
        assert len(said) == 2 * outages, said
        assert all("protection is interrupted" in line for line in said[::2])
        assert all("protected again" in line for line in said[1::2])
        restored = self.lab.restore().succeeded()
        assert f"restored epoch {newest}:" in restored.messages[0]
        assert restored.output == self.lab.plain(self.command).output
        return said[::2]


def resident(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field))


def give_a_moment(send):
    time.sleep(2)
    send(signal.SIGCONT)
    time.sleep(0.001)
    send(signal.SIGSTOP)


@pytest.fixture
def stop_daemon():
    """A stopped daemon would outlive a test that fails."""
    stopped = []

    def stop(program):
        handle = os.pidfd_open(program.signal_daemon(signal.SIGSTOP))
        stopped.append(handle)
        return lambda number=signal.SIGCONT: signal.pidfd_send_signal(handle, number)

    yield stop
    for handle in stopped:
        try:
            signal.pidfd_send_signal(handle, signal.SIGCONT)
        except ProcessLookupError:
            continue
        finally:
            os.close(handle)


def test_a_dead_daemon_is_replaced_each_time(lab):
    program = Paced(lab)
    for deaths, step in enumerate((2, 4), 1):
        program.go_durably_to(step)
        program.signal_daemon(signal.SIGKILL)
        program.await_message("protected again", deaths)
    program.go_durably_to(5)
    # pkft's thread has started it, and must not read an environment that the program is changing.
    environment = Path(f"/proc/{lab.member()['daemon_pid']}/environ").read_bytes()
    assert (b"TEST_PACE=" in environment, b"TEST_SET_LATE=" in environment) == (True, False)
    assert all("pkft-logd has died" in cause for cause in program.crash_and_restore(outages=2))


def test_the_tape_that_a_dead_daemon_had_taken_is_sent_again(lab):
    program = Paced(lab, "downloads", PKFT_INTERVAL="2launches")
    program.go_durably_to(2)
    program.go_to(3)
    program.signal_daemon(signal.SIGKILL)
    program.crash_and_restore()


def test_a_daemon_that_dies_before_its_branch_from_an_older_epoch(lab, stop_daemon):
    program = Paced(lab)
    program.go_durably_to(4)
    lab.crash(program.job)
    program.start_again("--epoch", 2)
    release = stop_daemon(program)
    program.go_to(3)
    release(signal.SIGKILL)
    program.await_message("protected again")
    lab.crash(program.job)
    assert [branch["parent"] for branch in lab.member()["branches"]] == [0, 2]
    assert lab.restore().succeeded().output == lab.plain(program.command).output


def test_a_dead_daemons_generation_is_left_to_the_process_that_began_it(lab, stop_daemon):
    program = Paced(lab)
    program.go_durably_to(2)
    lab.crash(program.job)
    program.start_again()
    release = stop_daemon(program)
    program.go_to(3)
    program.suspend()
    release(signal.SIGKILL)
    lab.await_daemons()
    other = lab.start_restore(TEST_HOLD=1)
    other.wait_until(lambda: program.newest()["launches"] == STEPS)
    lab.crash(other)

    os.killpg(program.job.process.pid, signal.SIGCONT)
    program.await_message("protection has ended: another process has taken over")
    lab.crash(program.job)
    assert program.newest()["launches"] == STEPS


def test_an_exit_can_be_asked_for_instead(lab):
    program = Paced(lab, PKFT_ON_LOSS="exit")
    program.go_durably_to(2)
    program.signal_daemon(signal.SIGKILL)
    assert program.job.wait().status == 74


@pytest.fixture
def new_lab(tmp_path_factory):
    labs = []

    def make(name):
        labs.append(Lab(tmp_path_factory.mktemp(name)))
        return labs[-1]

    yield make
    for lab in labs:
        lab.close()
        shutil.rmtree(lab.log, ignore_errors=True)


@pytest.mark.slow_unsanitized
def test_the_program_goes_on_past_a_stopped_daemon(new_lab, stop_daemon):
    """The three programs share the 10 s for which the shim waits."""
    ends = {"downloads": signal.SIGCONT, "context": signal.SIGCONT, "plain": signal.SIGKILL}
    labs = {variant: new_lab(variant) for variant in ends}
    programs = {variant: Paced(lab, variant, TMPDIR=lab.folder) for variant, lab in labs.items()}
    for program in programs.values():
        program.go_durably_to(1)
    downloader = programs["downloads"]
    before = downloader.kibibytes()
    releases = {variant: stop_daemon(program) for variant, program in programs.items()}
    for program in programs.values():
        program.allow(STEPS)
    for program in programs.values():
        program.go_to(STEPS)

    # Of 120 MiB of tape, no more than 64 stay in memory.
    downloader.job.wait_until(lambda: downloader.kibibytes() - before < 80 << 10)
    assert not list(downloader.lab.folder.glob("pkft-tape-*"))
    for variant, program in programs.items():
        assert "is stopped" in program.reason(), variant
        releases[variant](ends[variant])
        (cause,) = program.crash_and_restore()
        assert "no progress for 10" in cause, variant


@pytest.mark.slow_unsanitized
def test_a_slow_daemon_only_makes_epochs_rarer(lab, stop_daemon):
    program = Paced(lab, "wide", PKFT_INTERVAL="1ms", PKFT_BUDGET="100%")
    program.go_durably_to(1)
    send = stop_daemon(program)
    # The program takes its steps while the daemon gets only moments.
    for step in range(2, STEPS + 1):
        program.go_to(step)
        send(signal.SIGCONT)
        send(signal.SIGSTOP)
    send(signal.SIGCONT)
    program.go_durably_to(STEPS)
    assert all("has ended" not in line for line in lab.crash(program.job).messages)
    assert lab.restore().succeeded().output == lab.plain(program.command).output


@only_if_long
@pytest.mark.parametrize("interval", ["1ms", "1launch"])
def test_a_daemon_that_stays_slow_is_reported_once(lab, stop_daemon, interval):
    """A busy machine may make a moment long enough for a whole epoch."""
    program = Paced(lab, "wide", PKFT_INTERVAL=interval, PKFT_BUDGET="100%")
    program.go_durably_to(1)
    send = stop_daemon(program)
    program.allow(STEPS)
    program.job.wait_until(lambda: give_a_moment(send) or program.job.errors().count("pkft: "))
    send(signal.SIGCONT)
    program.go_durably_to(STEPS)
    (said,) = lab.crash(program.job).messages
    assert "the log is slower than the program" in said


@pytest.mark.slow_unsanitized
def test_a_daemon_that_was_stopped_hears_that_protection_has_ended(lab, stop_daemon):
    program = Paced(lab, "downloads", PKFT_TAPE_MAX="80MiB")
    program.go_durably_to(1)
    release = stop_daemon(program)
    program.go_to(4)
    program.await_message("PKFT_TAPE_MAX")
    release()
    program.job.wait_until(lambda: "PKFT_TAPE_MAX" in program.reason())


@pytest.fixture
def small_disk(lab):
    lab.log.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "small", lab.log]
    if not shutil.which("mount") or subprocess.run(mount, check=False).returncode:
        pytest.skip("this user may not mount a small file system")
    yield lab.log / "ballast"
    subprocess.run(["umount", "--lazy", lab.log], check=True)


def fill(ballast):
    with ballast.open("wb", buffering=0) as file, pytest.raises(OSError, match="No space"):  # noqa: PT012
        while True:
            file.write(bytes(4096))


@pytest.mark.parametrize("steps_before", [0, 2])
def test_a_full_disk(lab, small_disk, steps_before):
    if steps_before:
        program = Paced(lab)
        program.go_durably_to(steps_before)
        fill(small_disk)
    else:
        fill(small_disk)
        program = Paced(lab)
    program.go_to(5)
    program.await_message("protection is interrupted")
    if steps_before:
        program.job.wait_until(lambda: "the disk full" in program.reason())
    small_disk.unlink()
    program.job.wait_until(lambda: program.newest()["launches"] >= 5)
    (cause,) = program.crash_and_restore()
    assert "No space left" in cause


@only_if_long
def test_memory_stays_flat_over_ten_thousand_epochs(lab):
    program = Paced(lab, "many", PKFT_KEEP="")
    sizes = []
    for step in (1000, 5500, 10000):
        program.go_durably_to(step)
        sizes.append(program.kibibytes())
    print(f"the program's own memory, in KiB: {sizes}")
    # The tape's chunk, of 4 MiB, is touched as it fills.
    assert sizes[-1] - sizes[0] < 2 << 10


def test_the_tapes_cap_ends_protection_and_counts_the_whole_run(lab):
    program = Paced(lab, "downloads", PKFT_TAPE_MAX="60MiB")
    program.go_to(STEPS)
    program.job.wait_until(lambda: lab.member()["protection_ended"])
    (said,) = lab.crash(program.job).messages
    assert "PKFT_TAPE_MAX" in said
    assert 48 << 20 < lab.member()["epochs"][-1]["total_tape_bytes"] < 60 << 20

    restored = lab.restore().succeeded()
    assert restored.output == lab.plain(program.command).output
    assert "PKFT_TAPE_MAX" in restored.messages[1]
