"""Writes random persistent kernels as PTX. Each keeps registers of every type, and pointers of
every kind, alive across several safepoints in nested loops, and folds them into its result."""

import random
from dataclasses import dataclass

SCALARS = {
    8: ["b8", "u8", "s8"],
    16: ["b16", "u16", "s16", "f16"],
    32: ["b32", "u32", "s32", "f32", "f16x2"],
    64: ["b64", "u64", "s64", "f64"],
}
BLOCKS = [(32, 1), (64, 1), (8, 6), (33, 1), (16, 5)]
GRIDS = [(1, 1), (3, 1), (2, 2)]
MOST_THREADS = 80

# What nvcc 13 makes of grid.sync(). %work is the workspace's address.
GRID_SYNC = """barrier.sync 0;
@!%first bra {label}_over;
atom.add.release.gpu.u32 %x, [%work+4], %share;
{label}_wait: ld.acquire.gpu.u32 %y, [%work+4];
xor.b32 %y, %y, %x; setp.gt.s32 %q, %y, -1; @%q bra {label}_wait;
{label}_over: barrier.sync 0;"""

OWN_BARRIER = """add.u32 %arrivals, %arrivals, %blocks;
bar.sync 0;
@!%first bra {label}_over;
membar.gl; red.global.add.u32 [%common], 1;
{label}_wait: ld.volatile.global.u32 %y, [%common];
setp.lt.u32 %q, %y, %arrivals; @%q bra {label}_wait;
membar.gl;
{label}_over: bar.sync 0;
{{ .reg .b32 pkft_safepoint; }}"""

FIND_PLACE = """mov.u32 %x, %tid.y; mov.u32 %y, %ntid.x; mov.u32 %thread, %tid.x;
mad.lo.u32 %thread, %x, %y, %thread; setp.eq.u32 %first, %thread, 0;
mov.u32 %x, %ctaid.y; mov.u32 %y, %nctaid.x; mov.u32 %block, %ctaid.x;
mad.lo.u32 %block, %x, %y, %block;
mov.u32 %blocks, %nctaid.y; mul.lo.u32 %blocks, %blocks, %y;
setp.eq.u32 %q, %block, 0; sub.s32 %x, -2147483647, %blocks; selp.b32 %share, %x, 1, %q;"""

PLACE_REGISTERS = """.reg .b32 %x, %y, %thread, %block, %blocks, %share;
.reg .pred %q, %first; .reg .b64 %work;"""

# It keeps a value and a pointer of its own across the safepoint.
CALLEE = f""".func (.param .b32 result)
wait_in_callee(.param .align 8 .b8 pair[16], .param .b64 cell)
{{
{PLACE_REGISTERS}
.reg .b32 %kept; .reg .b64 %cell;
ld.param.u64 %work, [pair]; ld.param.u32 %kept, [pair+12]; ld.param.u64 %cell, [cell];
{FIND_PLACE}
{GRID_SYNC.format(label="callee")}
ld.u32 %x, [%cell]; mad.lo.u32 %kept, %kept, 77, %x; st.u32 [%cell], %kept;
st.param.b32 [result], %kept;
ret;
}}"""


@dataclass
class Kernel:
    text: str
    shape: list  # the arguments of `cases generated`
    visits: list  # for each safepoint that it passes, which of the text's that is


class Writer:
    """%sum is the running result. %x, %y, %half, %wide, %other and %q are scratch."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.declarations, self.lines, self.uses = [], [], []
        self.names = self.safepoints = 0

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def register(self, kind):
        name = self.name("%v")
        self.declarations.append(f".reg .{kind} {name};")
        return name

    @staticmethod
    def fold(source):
        return f"mad.lo.u32 %sum, %sum, 1664525, {source}; shf.l.wrap.b32 %sum, %sum, %sum, 7;"

    def keep(self, fill, read):
        """A use folds the old value in, and may give it a new one."""
        self.lines.append(f"{self.fold(self.names)} {fill}")
        self.uses.append(lambda: f"{read} {self.fold('%x')} {fill * self.chance.randint(0, 1)}")

    def add_scalar(self, bits, kind):
        name = self.register(kind)
        fill, read = {
            8: (f"cvt.u8.u32 {name}, %sum;", f"cvt.u32.u8 %x, {name};"),
            16: (
                f"cvt.u16.u32 %half, %sum; mov.b16 {name}, %half;",
                f"mov.b16 %half, {name}; cvt.u32.u16 %x, %half;",
            ),
            32: (f"mov.b32 {name}, %sum;", f"mov.b32 %x, {name};"),
            64: (
                f"not.b32 %y, %sum; mov.b64 %wide, {{%sum, %y}}; mov.b64 {name}, %wide;",
                f"mov.b64 %wide, {name}; mov.b64 {{%x, %y}}, %wide; mad.lo.u32 %x, %y, 3, %x;",
            ),
        }[bits]
        self.keep(fill, read)

    def add_values(self):
        for bits, kinds in SCALARS.items():
            for kind in kinds:
                self.add_scalar(bits, kind)
        for _ in range(3):
            name = self.register("pred")
            self.keep(f"setp.lt.s32 {name}, %sum, 0;", f"selp.u32 %x, 5, 9, {name};")
        name = self.register("b128")
        self.keep(
            f"mul.wide.u32 %wide, %sum, %sum; not.b64 %other, %wide; "
            f"mov.b128 {name}, {{%wide, %other}};",
            f"mov.b128 {{%wide, %other}}, {name}; mad.lo.u64 %wide, %other, 3, %wide; "
            "mov.b64 {%x, %y}, %wide; xor.b32 %x, %x, %y;",
        )
        name = self.register("v2 .u32")
        self.keep(
            f"mov.u32 {name}.x, %sum; not.b32 {name}.y, %sum;",
            f"mad.lo.u32 %x, {name}.x, 3, {name}.y;",
        )

    def point_at_cell(self, space):
        """Puts the generic address of one of the thread's four words there into %wide."""
        base = {
            "shared": "mov.u64 %other, cells; mad.wide.u32 %other, %thread, 16, %other;",
            "dynamic": "mov.u64 %other, more_cells; mad.wide.u32 %other, %thread, 16, %other;",
            "local": "mov.u64 %other, own_cells;",
            "global": "mov.u64 %other, %own;",
            "variable": "mov.u64 %other, module_cells; mad.wide.u32 %other, %rank, 16, %other;",
        }[space]
        window = {"dynamic": "shared", "variable": "global"}.get(space, space)
        register = self.register("b64")
        return register, window, (
            f"{base} and.b32 %x, %sum, 12; mad.wide.u32 %other, %x, 1, %other;"
        ).replace("%other", register)  # fmt: skip

    @staticmethod
    def follow(pointer, space=""):
        return f"ld{space}.u32 %x, [{pointer}]; st{space}.u32 [{pointer}], %sum;"

    def generic_pointer(self, space):
        own, window, fill = self.point_at_cell(space)
        pointer = self.register("b64")
        return pointer, f"{fill} cvta.{window}.u64 {pointer}, {own};"

    def add_pointers(self):
        spaces = ["shared", "dynamic", "local", "global", "variable"]
        for space in spaces:
            own, window, fill = self.point_at_cell(space)
            self.lines.append(f"{fill} {self.generic_fill(own, window)}")
            self.keep(fill, self.follow(own, f".{window}"))
            pointer, fill = self.generic_pointer(space)
            self.keep(fill, self.follow(pointer))

        # Only the running kernel knows where these point.
        (a, fill_a), (b, fill_b) = map(self.generic_pointer, self.chance.sample(spaces, 2))
        either, spare = self.register("b64"), self.register("b64")
        choose = f"setp.lt.s32 %q, %sum, 0; selp.b64 {either}, {a}, {b}, %q;"
        self.keep(f"{fill_a} {fill_b} {choose}", self.follow(either))
        (c, fill_c), (d, fill_d) = map(self.generic_pointer, self.chance.sample(spaces, 2))
        self.lines.append(f"{fill_c} {fill_d}")
        swap = f"mov.b64 {spare}, {c}; mov.b64 {c}, {d}; mov.b64 {d}, {spare};"
        self.keep(swap, self.follow(c))

        for holder in "shared", "local":
            self.add_stored_pointer(holder, self.chance.choice(spaces))

    def generic_fill(self, pointer, window):
        """Sets all four cells. The pointer is to one of them."""
        start = self.register("b64")
        stores = (f"st.{window}.u32 [{start}+{4 * i}], %sum;" for i in range(4))
        return f"and.b64 {start}, {pointer}, -16; {' '.join(stores)}"

    def add_stored_pointer(self, holder, space):
        pointer, fill = self.generic_pointer(space)
        slot, loaded = self.register("b64"), self.register("b64")
        find = f"mov.u64 {slot}, {holder}_pointers;"
        if holder == "shared":
            find += f" mad.wide.u32 {slot}, %thread, 8, {slot};"
        self.keep(
            f"{fill} {find} st.{holder}.u64 [{slot}], {pointer};",
            f"{find} ld.{holder}.u64 {loaded}, [{slot}]; {self.follow(loaded)}",
        )

    def work(self):
        for use in self.chance.sample(self.uses, 8):
            if self.chance.random() < 0.25:
                label = self.name("skip")
                self.lines.append(f"setp.lt.s32 %q, %sum, 0; @%q bra {label}; {use()} {label}:")
            else:
                self.lines.append(use())

    def safepoint(self):
        kind = (
            self.chance.choice([GRID_SYNC, OWN_BARRIER, CALLEE]) if self.safepoints else GRID_SYNC
        )
        if kind == CALLEE:
            cell, fill = self.generic_pointer(self.chance.choice(["shared", "local"]))
            self.lines.append(
                f"{fill} {{ .param .align 8 .b8 pair[16]; .param .b64 cell; .param .b32 result; "
                f"st.param.b64 [pair], %work; st.param.v2.b32 [pair+8], {{%thread, %sum}}; "
                f"st.param.b64 [cell], {cell}; call (result), wait_in_callee, (pair, cell); "
                f"ld.param.b32 %x, [result]; }} {self.fold('%x')}"
            )
        else:
            self.lines.append(kind.format(label=self.name("sync")))
        self.safepoints += 1
        self.work()
        return [self.safepoints]

    def loop(self, depth):
        counter, label, times = self.register("u32"), self.name("loop"), self.chance.randint(1, 2)
        self.lines.append(f"mov.u32 {counter}, 0; {label}: {self.fold(counter)}")
        self.work()
        parts = [self.safepoint] + [lambda: self.loop(depth - 1)] * bool(depth)
        self.chance.shuffle(parts)
        visits = [visit for part in parts for visit in part()]
        self.lines.append(
            f"add.u32 {counter}, {counter}, 1; setp.lt.u32 %q, {counter}, {times}; @%q bra {label};"
        )
        return visits * times


def generate(seed):
    writer = Writer(seed)
    grid, block = writer.chance.choice(GRIDS), writer.chance.choice(BLOCKS)
    writer.add_values()
    writer.add_pointers()
    visits = writer.safepoint() + writer.loop(writer.chance.randint(1, 2))
    ending = [use() for use in writer.uses]
    newline = "\n"
    text = f""".version 8.3
.target sm_80
.address_size 64
.global .align 16 .b8 module_cells[{16 * 4 * MOST_THREADS}];
.extern .shared .align 16 .b8 more_cells[];
{CALLEE}
.visible .entry generated(.param .u64 own, .param .u64 common)
{{
.shared .align 16 .b8 cells[{16 * MOST_THREADS}];
.shared .align 8 .b8 shared_pointers[{8 * MOST_THREADS}];
.local .align 16 .b8 own_cells[16];
.local .align 8 .b8 local_pointers[8];
{PLACE_REGISTERS}
.reg .b32 %sum, %rank, %arrivals, %high, %low; .reg .b16 %half;
.reg .b64 %wide, %other, %own, %argument, %common;
{newline.join(writer.declarations)}
mov.u32 %low, %envreg2; mov.u32 %high, %envreg1; mov.b64 %work, {{%low, %high}};
{FIND_PLACE}
mad.lo.u32 %rank, %block, {block[0] * block[1]}, %thread;
ld.param.u64 %argument, [own]; mad.wide.u32 %own, %rank, 16, %argument;
ld.param.u64 %common, [common];
mov.u32 %arrivals, 0; add.u32 %sum, %rank, {seed % 2**31};
{newline.join(writer.lines + ending)}
st.global.u32 [%own], %sum;
ret;
}}
"""
    # The last bytes of dynamic shared memory are less than a word.
    return Kernel(text, [*grid, *block, 16 * block[0] * block[1] + 3], visits)
