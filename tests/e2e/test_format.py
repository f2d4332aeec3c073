"""A second reader, written from docs/log-format.md, takes the committed logs and a new one. So
neither the page nor the writer can drift from what has been released. It follows sound logs only,
and it insists on today's sizes: a structure that grows must grow in the page and here."""

import ctypes
import struct
import subprocess
from collections import namedtuple

import pytest
from harness import BUILD, SOURCE, TIMEOUT

PAGE = 4096
WORD = (1 << 64) - 1
FIXED_BYTES = {"BRCH": 72 + 8352, "CMIT": 72 + 88, "BASE": 64, "SYNC": 0}
ITEM_BYTES = {"EXTS": 32, "RGNS": 552, "REFS": 56}

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
XXH3.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
XXH3.restype = ctypes.c_uint64
UNZSTD = ctypes.CDLL("libzstd.so.1").ZSTD_decompress
UNZSTD.argtypes = [ctypes.c_char_p, ctypes.c_size_t] * 2

Record = namedtuple("Record", "type header seal body payload end")
Epoch = namedtuple("Epoch", "seal pages")


def checksum(data, seed=0):
    return XXH3(data, len(data), seed)


def checksum_word(word, seed):
    return checksum(struct.pack("<Q", word), seed)


def words(data, count, offset=0):
    return struct.unpack_from(f"<{count}Q", data, offset)


def file_name(generation, index):
    if generation == WORD:
        return f"{index:016x}.pack"
    return f"{generation:06}-{index:06}.seg" if generation else f"{index:06}.base"


def read_record(data, offset):
    header = data[offset : offset + 32]
    kind, plain, length, payload, body_sum, seal = struct.unpack("<4s3I2Q", header)
    assert seal == checksum(header[:24], checksum_word(offset, *words(data, 1, 56)))
    body_end = offset + 32 + length
    start = body_end + -body_end % (PAGE if payload >= 128 << 10 else 8)
    assert not any(data[body_end:start])
    assert body_sum == checksum(data[offset + 32 : start])
    body = data[offset + 32 : body_end]
    if plain:
        room = ctypes.create_string_buffer(plain)
        assert UNZSTD(room, plain, body, length) == plain
        body = room.raw
    assert len(body) == FIXED_BYTES.get(kind.decode(), len(body))
    return Record(kind.decode(), header, seal, body, data[start : start + payload], start + payload)


def table(record):
    count, size = struct.unpack_from("<2I", record.body)
    assert (size, len(record.body)) == (ITEM_BYTES[record.type], 8 + count * size)
    return [record.body[at : at + size] for at in range(8, len(record.body), size)]


def mix(word):
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 & WORD
    word = (word ^ word >> 27) * 0x94D049BB133111EB & WORD
    return word ^ word >> 31


def digest_half(key, pages):
    total = 0
    for (extent, number), page in pages.items():
        sums = [
            (m + k) & 0xFFFFFFFF for m, k in zip(struct.unpack("<1024I", page), key, strict=True)
        ]
        half = sum(a * b for a, b in zip(sums[::2], sums[1::2], strict=True)) & WORD
        total += mix(mix(mix(extent) + number & WORD) ^ half)
    return total & WORD


class Member:
    def __init__(self, folder):
        self.folder, self.epochs, self.base, self.pages, self.chain = folder, {}, None, {}, (0, 0)
        for path in sorted(folder.glob("*.base"))[-1:]:
            self.take_file(path.name, 64)
        start = words(self.base, 3) if self.base else (1, 1, 64)
        for path in sorted(folder.glob("*.seg")):
            if path.name >= file_name(*start[:2]):
                self.take_file(path.name, start[2] if path.name == file_name(*start[:2]) else 64)

    def read_file(self, name):
        data = (self.folder / name).read_bytes()
        assert data[:16] == b"pkftseg\n" + struct.pack("<Q", 1)
        assert name == file_name(*words(data, 2, 16))
        assert words(data, 1, 56) == (checksum(data[:56]),)
        return data

    def take_file(self, name, offset):
        data = self.read_file(name)
        while offset < len(data):
            record = read_record(data, offset)
            if record.type == "BRCH" and name.endswith(".seg"):
                self.chain = (0, 0)
            self.take(record, name.endswith(".base"))
            count, chain = self.chain
            is_commit = record.type == "CMIT"
            self.chain = (0, 0) if is_commit else (count + 1, checksum_word(record.seal, chain))
            offset = record.end

    def take(self, record, is_in_base):
        match record.type:
            case "BASE":
                self.base = record.body
            case "BRCH":
                self.begin_branch(record, is_in_base)
            case "EXTS":
                self.extents = [words(item, 3) for item in table(record)]
            case "RGNS":
                table(record)
            case "REFS":
                for item in table(record):
                    source = read_record(
                        self.read_file(file_name(*words(item, 2))), words(item, 3)[2]
                    )
                    assert source.header == item[24:]
                    self.take(source, is_in_base)
            case "PAGE":
                self.take_pages(record)
            case "CMIT":
                self.commit(record, is_in_base)
            case _:
                assert record.type in {"TAPE", "BLOB", "NOTE", "RVOK", "SYNC"}

    def begin_branch(self, record, is_in_base):
        parent, seal = words(record.body, 2)
        self.keys = [struct.unpack_from("<1024I", record.body, 72 + 144 + at) for at in (0, PAGE)]
        self.pages = {}
        if parent and not is_in_base:
            assert self.epochs[parent].seal == seal
            self.pages = dict(self.epochs[parent].pages)

    def take_pages(self, record):
        slots = (record.payload[at : at + PAGE] for at in range(0, len(record.payload), PAGE))
        for extent, first, count, encoding, page_sum in struct.iter_unpack("<QI2HQ", record.body):
            page = next(slots) if encoding else bytes(PAGE)
            assert page_sum == (checksum(page) if encoding else 0)
            self.pages |= {(extent, first + i): page for i in range(count)}

    def commit(self, record, is_in_base):
        assert words(record.body, 2, 16) == self.chain
        live = {
            (extent, number): self.pages[extent, number]
            for extent, _, length in self.extents
            for number in range(-(-length // PAGE))
        }
        assert words(record.body, 2, 72) == tuple(digest_half(key, live) for key in self.keys)
        seal = words(self.base, 6)[5] if is_in_base else record.seal
        self.epochs[words(record.body, 1)[0]] = Epoch(seal, live)


def check_member(folder, numbers):
    epochs = Member(folder).epochs
    assert list(epochs) == numbers
    head = (folder / "head").read_bytes()
    assert (head[:8], len(head)) == (b"pkfthad\n", 112)
    assert words(head, 1, 104) == (checksum(head[:104]),)
    assert words(head, 2, 64) == (numbers[-1], epochs[numbers[-1]].seal)


def check_run(folder):
    record = (folder / "run").read_bytes()
    assert record[:8] == b"pkftrun\n"
    assert words(record, 2, 8) == (checksum(record[16:]), 1)
    keys = {field.split(b"=")[0] for field in record[32:-1].split(b"\0")}
    assert keys | {b"setting"} == {b"leader", b"directory", b"argument", b"setting"}
    for path in folder.glob("*/identity"):
        identity = path.read_bytes()
        assert (len(identity), *words(identity, 1)) == (64, checksum(identity[8:]))


@pytest.mark.parametrize(
    ("folder", "numbers"),
    [
        ("unit/logger/version-1/sample.1/rank-0", [1, 2, 3, 4, 5, 6]),
        ("unit/logger/version-1-compacted", [9, 10, 11]),
        ("e2e/fixtures/tape-1/scenario-31ff80eeaae8.1/scenario-1", [1, 2, 3, 4]),
    ],
)
def test_a_committed_log_is_as_the_page_says(folder, numbers):
    member = SOURCE / "tests" / folder
    check_member(member, numbers)
    if (member.parent / "run").exists():
        check_run(member.parent)


def test_so_is_a_new_one_with_payloads_on_both_sides_of_the_alignment_and_after_a_prune(tmp_path):
    shape = ["32", "2", "1", "31", "0", "1000"]
    command = [BUILD / "tests/bench/log/workload", "checked", tmp_path, *shape]
    subprocess.run(command, cwd=BUILD, check=True, timeout=TIMEOUT)
    (member,) = tmp_path.glob("*/*/")
    check_run(member.parent)
    check_member(member, [1, 2, 3])
    subprocess.run(
        [BUILD / "bin/pkft-ctl", "prune", "--keep", "2", tmp_path], check=True, timeout=TIMEOUT
    )
    check_member(member, [2, 3])
