"""Small Triton kernels: a correct one, and one with a fault for each tool.

Triton places barriers by itself, so the race and the bad barrier are in inline PTX.
"""

import triton
import triton.language as tl


@triton.jit
def add(x, y, out, count, block: tl.constexpr):
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    inside = offsets < count
    total = tl.load(x + offsets, mask=inside) + tl.load(y + offsets, mask=inside)
    tl.store(out + offsets, total, mask=inside)


@triton.jit
def add_without_mask(x, y, out, count, block: tl.constexpr):
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    inside = offsets < count
    total = tl.load(x + offsets, mask=inside) + tl.load(y + offsets, mask=inside)
    tl.store(out + offsets, total)  # planted: memcheck


@triton.jit
def accumulate(x, out, block: tl.constexpr):
    offsets = tl.arange(0, block)
    before = tl.load(out + offsets)  # planted: initcheck
    tl.store(out + offsets, before + tl.load(x + offsets))


SHARE = tl.constexpr("{ .shared .b32 c; st.volatile.shared.b32 [c], $1; ld.volatile.shared.b32 $0, [c]; }")
MEET = tl.constexpr("{ .reg .pred p; setp.lt.s32 p, $1, 17; @p bar.warp.sync 0xffff; mov.b32 $0, $1; }")


@triton.jit
def share_one_cell(out, block: tl.constexpr):
    offsets = tl.arange(0, block)
    seen = tl.inline_asm_elementwise(SHARE, "=r,r", [offsets], tl.int32, False, 1)  # planted: racecheck
    tl.store(out + offsets, seen)


@triton.jit
def meet_with_wrong_mask(out, block: tl.constexpr):
    offsets = tl.arange(0, block)
    lanes = tl.inline_asm_elementwise(MEET, "=r,r", [offsets], tl.int32, False, 1)  # planted: synccheck
    tl.store(out + offsets, lanes)
