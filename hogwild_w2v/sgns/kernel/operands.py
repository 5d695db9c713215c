"""The innermost operations of the matrix products, in the quickest number format that the processor has.

x86 multiplies two pairs of 16-bit integers and adds both products in the time of one float32 product. So there a lane
of an *operand* holds two values, rounded to a fixed scale, and sums are int32. Elsewhere a lane holds one float32.
The matrices themselves are always float32: only the copies that are multiplied are rounded.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hogwild_w2v.sgns.kernel import variant
from hogwild_w2v.sgns.kernel.simd import FEATURES, INT, LANE_COUNT, REGISTER, Emitter, VectorType, define_intrinsic
from hogwild_w2v.sgns.model import CACHE_LINE_FLOATS
from hogwild_w2v.sgns.plan import TILE

VALUES_PER_LANE = 2 if "+avx2" in FEATURES and not variant.current_variant.float32 else 1  # values in a lane
VECTOR_SCALE = variant.VECTOR_SCALE
FACTOR_RANGE = 32767.0  # for the sum of the magnitudes of all factors of one product

_INTS, _SHORTS = ir.VectorType(INT, LANE_COUNT), ir.VectorType(ir.IntType(16), 2 * LANE_COUNT)


def _quantize(emitter: Emitter, floats: Any, scale: Any) -> Any:
    scaled = emitter.fmul(floats, emitter.broadcast(scale))
    if VALUES_PER_LANE == 1:
        return scaled
    if LANE_COUNT == 16:
        return emitter.call_intrinsic(
            "x86.avx512.mask.cvtps2dq.512", _INTS, scaled, _INTS(None), ir.IntType(16)(-1), INT(4)
        )
    return emitter.call_intrinsic("x86.avx.cvt.ps2dq.256", _INTS, scaled)


def _pack_operand(emitter: Emitter, rounded: list[Any]) -> Any:
    """Pack the `rounded` registers into one operand. Each quad has four values of each register in turn."""
    if VALUES_PER_LANE == 1:
        return rounded[0]
    return emitter.bitcast(
        emitter.call_intrinsic(
            "x86.avx512.packssdw.512" if LANE_COUNT == 16 else "x86.avx2.packssdw", _SHORTS, *rounded
        ),
        REGISTER,
    )


def _interleave(emitter: Emitter, operands: list[Any], half: int) -> Any:
    """Interleave one `half` of the rows' `operands`, so that each lane holds one column of all those rows."""
    if VALUES_PER_LANE == 1:
        return operands[0]
    lanes = [
        row + quad + 4 * half + index
        for quad in range(0, 2 * LANE_COUNT, 8)
        for index in range(4)
        for row in (0, 2 * LANE_COUNT)
    ]
    return emitter.bitcast(
        emitter.shuffle(emitter.bitcast(operands[0], _SHORTS), emitter.bitcast(operands[1], _SHORTS), lanes), REGISTER
    )


def _add(emitter: Emitter, a: Any, b: Any) -> Any:
    if VALUES_PER_LANE == 1:
        return emitter.fadd(a, b, flags=["contract"])
    return emitter.bitcast(emitter.add(emitter.bitcast(a, _INTS), emitter.bitcast(b, _INTS)), REGISTER)


def _add_product(emitter: Emitter, sums: Any, a: Any, b: Any) -> Any:
    if VALUES_PER_LANE == 1:
        return _add(emitter, sums, emitter.fmul(a, b, flags=["contract"]))
    name = "x86.avx512.pmaddw.d.512" if LANE_COUNT == 16 else "x86.avx2.pmadd.wd"
    return _add(
        emitter,
        sums,
        emitter.bitcast(
            emitter.call_intrinsic(name, _INTS, emitter.bitcast(a, _SHORTS), emitter.bitcast(b, _SHORTS)), REGISTER
        ),
    )


def _convert_to_floats(emitter: Emitter, sums: Any) -> Any:
    return sums if VALUES_PER_LANE == 1 else emitter.sitofp(emitter.bitcast(sums, _INTS), REGISTER)


@intrinsic
def to_operand(_: Any, floats: Any) -> Any:
    """Quantize `floats`, up to `VALUES_PER_LANE` registers, into one operand register."""

    def emit(emitter: Emitter, values: Any) -> Any:
        registers = [*emitter.unpack(values), REGISTER(None)][:VALUES_PER_LANE]
        return emitter.pack(
            [
                _pack_operand(
                    emitter, [_quantize(emitter, register, ir.FloatType()(VECTOR_SCALE)) for register in registers]
                )
            ]
        )

    return define_intrinsic(VectorType(LANE_COUNT)(floats), emit)


@intrinsic
def to_floats(_: Any, sums: Any) -> Any:
    """Convert the accumulators `sums` to float32."""
    return define_intrinsic(
        sums(sums),
        lambda emitter, values: emitter.pack(
            [_convert_to_floats(emitter, register) for register in emitter.unpack(values)]
        ),
    )


@intrinsic
def store_factors(_: Any, factors_by_slot: Any, factors_by_center: Any, stride: Any, factors: Any, scale: Any) -> Any:
    """Quantize `VALUES_PER_LANE` slots' rows of `factors` with `scale`, and store them in two layouts.

    A lane of `factors_by_slot` spans slots. A lane of `factors_by_center` spans centers; its rows are `stride` apart.
    """

    def emit(
        emitter: Emitter, factors_by_slot: Any, factors_by_center: Any, stride: Any, factors: Any, scale: Any
    ) -> None:
        rounded = [
            _quantize(emitter, emitter.read(factors, index), scale)
            for index in range(0, VALUES_PER_LANE * TILE, LANE_COUNT)
        ]
        values = emitter.concatenate(rounded)
        if VALUES_PER_LANE == 2:  # Little-endian, so the first half of an int32 is its value.
            values = emitter.bitcast(values, ir.VectorType(ir.IntType(16), 4 * TILE))
        across_slots = [
            VALUES_PER_LANE * (slot * TILE + center) for center in range(TILE) for slot in range(VALUES_PER_LANE)
        ]
        emitter.write(factors_by_slot, 0, emitter.shuffle(values, values, across_slots))
        for slot in range(VALUES_PER_LANE):
            across_centers = emitter.shuffle(values, values, across_slots[slot::VALUES_PER_LANE])
            emitter.write(factors_by_center, emitter.mul(stride, stride.type(slot)), across_centers)

    return define_intrinsic(types.void(factors_by_slot, factors_by_center, types.intp, factors, types.float32), emit)


@intrinsic
def store_by_quads(_: Any, target: Any, four_rows: Any, stride: Any) -> Any:
    """Read one register from each of `four_rows`, `stride` apart; write them to `target` as [quad, row, 4]."""

    def emit(emitter: Emitter, target: Any, rows: Any, stride: Any) -> None:
        joined = emitter.concatenate([emitter.read(rows, emitter.mul(stride, stride.type(row))) for row in range(4)])
        for quad in range(LANE_COUNT // 4):
            lanes = [row * LANE_COUNT + 4 * quad + lane for row in range(4) for lane in range(4)]
            emitter.write(target, quad * 4 * TILE, emitter.shuffle(joined, joined, lanes))

    return define_intrinsic(types.void(target, four_rows, types.intp), emit)


@intrinsic
def add_quad_products(_: Any, sums: Any, centers: Any, four_rows: Any, stride: Any) -> Any:
    """To `sums` [row, center, 4], add one quad of each of four rows, `stride` apart, times that quad of `centers`."""

    def emit(emitter: Emitter, totals: Any, centers: Any, rows: Any, stride: Any) -> Any:
        quads = (emitter.read(rows, emitter.mul(stride, stride.type(row)), 4) for row in range(4))
        repeated = [emitter.shuffle(quad, quad, [0, 1, 2, 3] * (LANE_COUNT // 4)) for quad in quads]
        columns = [emitter.read(centers, part * LANE_COUNT) for part in range(sums.register_count // 4)]
        pairs = ((row, column) for row in repeated for column in columns)
        return emitter.pack(
            [_add_product(emitter, total, *pair) for total, pair in zip(emitter.unpack(totals), pairs, strict=True)]
        )

    return define_intrinsic(sums(sums, centers, four_rows, types.intp), emit)


@intrinsic
def store_quad_sums(_: Any, scores: Any, sums: Any) -> Any:
    """Reduce `sums` [row, center, 4] over the last axis, and write four rows of `scores` [row, TILE]."""

    def emit(emitter: Emitter, scores: Any, totals: Any) -> None:
        registers, width = emitter.unpack(totals), sums.register_count // 4
        joined = emitter.sum_quads(
            (registers[index : index + 4] for index in range(0, sums.register_count, 4)),
            lambda a, b: _add(emitter, a, b),
        )
        for row in range(4):
            row_registers = range(row * width, (row + 1) * width)
            lanes = [
                register // 4 * LANE_COUNT + quad + register % 4
                for register in row_registers
                for quad in range(0, LANE_COUNT, 4)
            ]
            emitter.write(scores, row * TILE, emitter.shuffle(joined, joined, lanes))

    return define_intrinsic(types.void(scores, sums), emit)


@intrinsic
def add_row_products(_: Any, sums: Any, sources: Any, stride: Any, factors: Any, step: Any) -> Any:
    """Return `sums` [4 targets, columns] plus `sources` times each target's lane of `factors`.

    `sources` is `VALUES_PER_LANE` rows, `stride` apart. The targets' factors are `step` apart.
    """

    def emit(emitter: Emitter, totals: Any, sources: Any, stride: Any, factors: Any, step: Any) -> Any:
        rows = [sources, emitter.advance(sources, stride)][:VALUES_PER_LANE]
        columns = [
            _interleave(
                emitter,
                [emitter.read(row, part // VALUES_PER_LANE * LANE_COUNT) for row in rows],
                part % VALUES_PER_LANE,
            )
            for part in range(sums.register_count // 4)
        ]
        lanes = [
            emitter.broadcast(emitter.load(emitter.advance(factors, emitter.mul(step, step.type(target)))))
            for target in range(4)
        ]
        pairs = ((lane, column) for lane in lanes for column in columns)
        return emitter.pack(
            [_add_product(emitter, total, *pair) for total, pair in zip(emitter.unpack(totals), pairs, strict=True)]
        )

    return define_intrinsic(sums(sums, sources, types.intp, factors, types.intp), emit)


@intrinsic
def add_to_rows(_: Any, base: Any, offsets: Any, rates: Any, sums: Any) -> Any:
    """Add `sums` [4 targets, columns], each times its rate, to the rows at `offsets` from `base`."""

    def emit(emitter: Emitter, base: Any, offsets: Any, rates: Any, totals: Any) -> None:
        registers, width = emitter.unpack(totals), sums.register_count // 4
        for target in range(4):  # Each row is reloaded, so that updates of duplicate rows accumulate.
            row, rate = (
                emitter.advance(base, emitter.load(emitter.advance(offsets, target))),
                emitter.broadcast(emitter.load(emitter.advance(rates, target))),
            )
            for part in range(width):
                delta = emitter.fmul(
                    _convert_to_floats(emitter, registers[target * width + part]), rate, flags=["contract"]
                )
                emitter.write(
                    row,
                    part * LANE_COUNT,
                    emitter.fadd(emitter.read(row, part * LANE_COUNT), delta, flags=["contract"]),
                )

    return define_intrinsic(types.void(base, offsets, rates, sums), emit)


@intrinsic
def prefetch_rows(_: Any, base: Any, offsets: Any, sums: Any) -> Any:
    """Prefetch the memory that `add_to_rows` would write for the same `base`, `offsets` and `sums`."""

    def emit(emitter: Emitter, base: Any, offsets: Any, _: Any) -> None:
        for target in range(4):
            row = emitter.advance(base, emitter.load(emitter.advance(offsets, target)))
            for line in range(0, sums.register_count // 4 * LANE_COUNT, CACHE_LINE_FLOATS):
                emitter.prefetch(emitter.advance(row, line), for_writing=True)

    return define_intrinsic(types.void(base, offsets, sums), emit)
