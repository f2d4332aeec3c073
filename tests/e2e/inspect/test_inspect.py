"""pkft-inspect on real runs, read back by the tools that its output is meant for."""

import json
import os
import re
import shutil
import signal
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from harness import BUILD, SOURCE, Lab
from harness.lab import HOLD, TIMEOUT

DECODER = BUILD / "tests/e2e/inspect/decoder"
TOKENS, LAYERS, PAGE = 6, 4, 4096
SHAPE = (512, 2, 4, 32)
EVERY_TOKEN = "36launches"
AWKWARD = "<b>\"é\\ '&"
REGIONS = {
    "keys and values.0": "float32[512,2,4,32] toy",
    "</script><!--<img src=x>": "bfloat16[512,512]",
    '\033[2J"\n\\\u202e': "\033[31m",
    "__metadata__": "float32[3]",
}
NAMES = list(REGIONS)


def run_inspect(lab, *words, status=0):
    command = [BUILD / "bin/pkft-inspect", *map(str, words), lab.log]
    result = subprocess.run(
        command,
        env=lab.environment,
        cwd=lab.folder,
        capture_output=True,
        timeout=TIMEOUT,
        check=False,
    )
    assert result.returncode == status, result.stderr.decode() + result.stdout.decode()
    return result


def own_copy(lab, token):
    return np.fromfile(lab.folder / f"cache-{token}", np.float32).reshape(LAYERS, *SHAPE)


def files_of(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


def left_alone(lab):
    lab.await_daemons()
    before = files_of(lab.log)
    yield lab
    assert files_of(lab.log) == before
    shutil.rmtree(lab.folder)


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    """A crashed run, whose epoch N follows token N."""
    lab = Lab(tmp_path_factory.mktemp("replay"))
    job = lab.start_protected([DECODER, TOKENS], PKFT_INTERVAL=EVERY_TOKEN, **HOLD)
    job.wait_until(lambda: job.output() and lab.epoch_count() == TOKENS)
    addresses = map(int, lab.crash(job).output.split())
    extents = lab.inspect("show", "--epoch", "1")["members"][0]["epochs"][0]["extents"]
    by_address = {extent["address"]: extent["id"] for extent in extents}
    lab.caches = [by_address[address] for address in addresses]
    yield from left_alone(lab)


@pytest.fixture(scope="module")
def regions(tmp_path_factory):
    """A finished run with awkward names, whose step 10 N follows token N."""
    lab = Lab(tmp_path_factory.mktemp("regions"))
    words = [word for pair in REGIONS.items() for word in pair]
    lab.protected([DECODER, TOKENS, *words], PKFT_NAME=AWKWARD).succeeded()
    yield from left_alone(lab)


@pytest.mark.parametrize("token", [1, 4, TOKENS])
def test_numpy_and_safetensors_load_the_programs_own_cache(replay, token):
    expected = own_copy(replay, token)
    assert expected[:, token - 1].all()
    for layer, extent in enumerate(replay.caches):
        what = ["dump", "--epoch", token, "--extent", extent, "--dtype", "float32"]
        run_inspect(replay, *what, "--shape", "512,2,4,32", "--output", "kv.npy")
        np.testing.assert_array_equal(
            np.load(replay.folder / "kv.npy"), expected[layer], strict=True
        )
        run_inspect(replay, *what, "--shape", "-1x2x4x32", "--output", "kv.safetensors")
        loaded = safetensors.numpy.load_file(replay.folder / "kv.safetensors")
        np.testing.assert_array_equal(loaded[f"extent-{extent}"], expected[layer], strict=True)


def test_a_regions_tag_gives_its_dtype_and_shape(regions):
    expected = own_copy(regions, 3)
    run_inspect(regions, "dump", "--step", 30, "--region", NAMES[0], "--output", "kv.npy")
    np.testing.assert_array_equal(np.load(regions.folder / "kv.npy"), expected[0], strict=True)

    everything = run_inspect(regions, "dump", "--step", 30, "--format", "safetensors").stdout
    tensors = {
        bytes(t["data"]): (n, t["dtype"], t["shape"])
        for n, t in safetensors.deserialize(everything)
    }
    assert [tensors[layer.tobytes()] for layer in expected[:3]] == [
        (NAMES[0], "F32", list(SHAPE)),
        (NAMES[1], "BF16", [512, 512]),
        (NAMES[2], "U8", [expected[2].nbytes]),
    ]
    assert tensors[expected[3].tobytes()][0].startswith("__metadata__-")


def test_bfloat16_becomes_float32_in_npy(regions):
    run_inspect(regions, "dump", "--region", NAMES[1], "--output", "kv.npy")
    loaded = np.load(regions.folder / "kv.npy")
    halves = own_copy(regions, TOKENS)[1].view(np.uint16).reshape(512, 512)
    assert loaded.dtype == np.float32
    np.testing.assert_array_equal(loaded.view(np.uint32), halves.astype(np.uint32) << 16)


def test_part_of_an_extent_as_raw_bytes_hex_and_json(replay):
    expected = own_copy(replay, TOKENS)[2].tobytes()[0xFF1 : 0xFF1 + 5003]
    what = ["dump", "--extent", replay.caches[2], "--offset", "0xff1", "--length", "5003"]
    assert run_inspect(replay, *what, "--format", "raw").stdout == expected
    assert json.loads(run_inspect(replay, *what, "--json").stdout)["hex"] == expected.hex()

    lines, rebuilt = run_inspect(replay, *what).stdout.decode().splitlines(), b""
    assert lines.count("*") == 1
    for line in (line for line in lines if line != "*"):
        rebuilt += rebuilt[-16:] * ((int(line[:8], 16) - 0xFF1 - len(rebuilt)) // 16)
        rebuilt += bytes.fromhex(line[8:58])
    assert rebuilt == expected


def test_a_mistake_names_its_cause_and_the_next_step(replay, regions):
    cache = ["--extent", replay.caches[0]]
    inside = Path(replay.member()["path"]) / "dump"
    for lab, words, status, parts in [
        (replay, ["dump"], 64, ["extents", "--extent"]),
        (replay, ["dump", "--extent", 999], 66, ["no extent 999", "show --epoch"]),
        (replay, ["dump", *cache, "--epoch", 99], 66, ["no epoch 99", f"newest {TOKENS}"]),
        (replay, ["dump", *cache, "--step", 1], 66, ["no step 1", "--epoch"]),
        (replay, ["dump", *cache, "--offset", "1GiB"], 64, ["524288 bytes", "--offset"]),
        (replay, ["dump", *cache, "--dtype", "float"], 64, ['"float"', "float32"]),
        (replay, ["dump", *cache, "--shape", "-1,-1"], 64, ['"-1,-1"', "one may be -1"]),
        (replay, ["dump", *cache, "--shape", "-1,7"], 64, ["do not divide", "--length"]),
        (replay, ["dump", *cache, "--shape", "1024,1024"], 64, ["needs 1048576", "--shape"]),
        (replay, ["dump", *cache, "--dtype", "e4m3", "--output", "no.npy"], 64, ["safetensors"]),
        (replay, ["dump", *cache, "--output", inside], 64, ["inside the log"]),
        (replay, ["dump", *cache, "--output", "no/such"], 74, ["no/such", "another place"]),
        (replay, ["diff", "--to", 1], 66, ["builds on no other", "--from"]),
        (replay, ["map", "--member", "x"], 66, ["none is named x", "--member"]),
        (replay, ["map", "--from", 5, "--to", 2], 64, ["--from is after epoch 2"]),
        (replay, ["list", "--quick"], 64, ["--quick does not go with list"]),
        (replay, ["status", "--max-age", "30"], 64, ['"30"', "30s"]),
        (regions, ["dump", "--region", "positions"], 66, ["immutable"]),
    ]:
        errors = run_inspect(lab, *words, status=status).stderr.decode()
        assert all(part in errors for part in parts), errors
    assert not list(replay.folder.glob("no.npy*"))


def changed_pages(lab, first, last, layer):
    old, new = (own_copy(lab, n)[layer].view(np.uint8).reshape(-1, PAGE) for n in (first, last))
    return list(np.flatnonzero((old != new).any(axis=1)))


@pytest.mark.parametrize(("first", "last"), [(1, 2), (3, 6), (6, 4)])
def test_diff_names_the_pages_that_differ(replay, first, last):
    found = {
        e["id"]: e for e in replay.inspect("diff", f"--from={first}", f"--to={last}")["extents"]
    }
    for layer, extent in enumerate(replay.caches):
        ranges = [(r["offset"], r["offset"] + r["length"]) for r in found[extent]["ranges"]]
        pages = [at // PAGE for start, end in ranges for at in range(start, end, PAGE)]
        assert pages == changed_pages(replay, first, last, layer)


def test_the_map_shows_the_cache_filling(replay):
    heat = replay.inspect("map", "--from=2", f"--extent={replay.caches[1]}")
    assert [epoch["number"] for epoch in heat["epochs"]] == list(range(2, TOKENS + 1))
    for column, token in enumerate(range(2, TOKENS + 1)):
        hot = [row["offset"] // PAGE for row in heat["rows"] if row["logged_pages"][column]]
        assert hot == changed_pages(replay, token - 1, token, 1)

    text = run_inspect(replay, "map", "--from=2").stdout.decode()
    hot = re.findall(r"^extent (\d+) .*\|\S+\|$", text, re.MULTILINE)
    assert set(replay.caches) <= set(hot)
    assert "1" not in hot


def test_show_has_regions_steps_and_the_audit(regions, replay):
    member = regions.member()
    assert {r["name"]: r["tag"] for r in member["regions"]} == {**REGIONS, "positions": ""}
    assert [r["name"] for r in member["regions"] if r["kind"] == "immutable"] == ["positions"]
    assert [epoch["step"] for epoch in member["epochs"]] == [10 * n for n in range(1, TOKENS + 1)]
    assert (member["mode"], member["replay_estimate_ns"]) == ("regions", None)
    assert (member["epoch_count"], member["tape_bytes"]) == (TOKENS, None)
    # A cut audits only a slice of the pages, so the newest epochs are still in doubt.
    assert (member["audited_epoch"] or 0) < TOKENS

    member = replay.member()
    assert (member["mode"], member["regions"]) == ("replay", [])
    assert 0 < member["replay_estimate_ns"] < member["epochs"][-1]["run_ns"]


def fields_of(value):
    if isinstance(value, dict):
        return set(value).union(*map(fields_of, value.values()))
    return set().union(*map(fields_of, value)) if isinstance(value, list) else set()


def test_the_manual_names_every_field_and_gauge_and_no_other(regions, replay):
    page = (SOURCE / "docs/inspect.md").read_text()
    tables = page.partition("## JSON")[2]
    requests = [["list"], ["status"], ["show", "--epoch=1"], ["verify"], ["diff"], ["map"]]
    requests.append(["dump", "--region", NAMES[0], "--length=1"])
    documents = [regions.inspect(*words) for words in requests]
    fields = fields_of([*documents, replay.inspect("show")])
    assert fields <= set(re.findall(r'[`"](\w+)[`"]', tables))
    objects = tables.partition("| run |")[2]
    first_cells = re.sub(r"\(`show`\)", "", "".join(re.findall(r"(?m)^\|[^|]*", objects)))
    assert set(re.findall(r"`(\w+)`", first_cells)) <= fields

    metrics = run_inspect(replay, "status", "--prometheus").stdout.decode()
    assert set(re.findall(r"# TYPE (\w+)", metrics)) == set(re.findall(r"`(pkft_\w+)`", page))


def test_a_full_audit_passes_every_epoch(lab):
    words = [word for name in "abcd" for word in (name, "")]
    lab.protected([DECODER, 3, *words], PKFT_TRACK="audit").succeeded()
    assert lab.member()["audited_epoch"] == 3
    assert "passed up to epoch 3" in run_inspect(lab, "show").stdout.decode()


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, attrs))

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text(regions, replay):
    for verb in ["list", "status", "show", "verify", "diff", "map"]:
        text = run_inspect(regions, verb).stdout.decode()
        assert all(line.isprintable() for line in text.split("\n")), text
        assert run_inspect(regions, verb, "--json").stdout.isascii()

    awkward, plain = (
        Page(run_inspect(lab, "map", "--html", "-").stdout.decode()) for lab in (regions, replay)
    )
    assert awkward.tags == plain.tags
    assert not [
        name for _, attributes in awkward.tags for name, _ in attributes if name in {"src", "href"}
    ]
    (data,) = (json.loads(text) for text in awkward.texts if text.startswith("{"))
    assert data == regions.inspect("map")
    assert [row["name"] for row in data["rows"] if row["offset"] == 0] == sorted(NAMES)


def test_promtool_accepts_the_metrics(regions, replay):
    promtool = shutil.which("promtool", path=f"{SOURCE / 'build/tools'}:{os.environ['PATH']}")
    if not promtool:
        pytest.skip("promtool, of Debian's prometheus package, is not installed")
    for lab in (replay, regions):
        metrics = run_inspect(lab, "status", "--prometheus").stdout
        assert re.search(rb"^pkft_epoch\{.*\} %d$" % TOKENS, metrics, re.MULTILINE)
        subprocess.run([promtool, "check", "metrics"], input=metrics, timeout=TIMEOUT, check=True)
    assert f"name={json.dumps(AWKWARD, ensure_ascii=False)}," in metrics.decode()


def test_status_follows_a_job_through_its_life(lab):
    def reason():
        return lab.inspect("status")["members"][0]["reason"] or ""

    def probe(status, age="1h"):
        return run_inspect(lab, "status", "--max-age", age, status=status).stdout.decode()

    probe(1)
    job = lab.start_protected([DECODER, 2], PKFT_INTERVAL=EVERY_TOKEN, **HOLD)
    job.wait_until(lambda: job.output() and lab.epoch_count() == 2)
    assert ": protected\n" in probe(0)
    assert "--max-age is 1 ns" in probe(1, "1ns")

    daemon = lab.member()["daemon_pid"]
    os.kill(daemon, signal.SIGSTOP)
    try:
        job.wait_until(lambda: "is stopped" in reason())
        assert "not protected" in probe(1)
    finally:
        os.kill(daemon, signal.SIGCONT)
    job.wait_until(lambda: not reason())

    lab.crash(job)
    assert "has ended" in probe(1)
    lab.restore().succeeded()
    assert "has finished" in probe(1)


def test_ended_protection_is_no_protection(lab):
    job = lab.start_protected([DECODER, 2], PKFT_INTERVAL=EVERY_TOKEN, PKFT_TAPE_MAX="3MiB", **HOLD)
    job.wait_until(lambda: job.output() and lab.member()["protection_ended"])
    assert "PKFT_TAPE_MAX" in run_inspect(lab, "status", "--max-age=1h", status=1).stdout.decode()


def test_a_misspelt_setting_is_named_once(lab):
    command = [DECODER, 1]
    slips = {"PKFT_INTERVALL": "1s", "pkft_keep": "3", "PKFT_ZZZZZZ": "1"}
    by_tool = lab.plain([BUILD / "bin/pkft-run", "--", *command], **slips)
    for outcome in (lab.protected(command, **slips), by_tool):
        lines = sorted(re.findall(r": (\w+ is not a setting.*)", outcome.succeeded().errors))
        assert [line.split()[0] for line in lines] == sorted(slips)
        assert "did you mean PKFT_INTERVAL, which takes a time" in lines[0]
        assert "the settings are PKFT_DIR," in lines[1]
