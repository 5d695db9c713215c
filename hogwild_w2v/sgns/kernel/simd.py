"""Explicit SIMD instructions for Numba, which does not keep blocks of accumulators in registers by itself.

A `VectorType(n)` is n lanes of 32 bits in whole registers. Arithmetic is elementwise, and scalars are broadcast. Memory
is accessed through raw pointers, without bounds checks.
"""

import operator
import platform
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hogwild_w2v.sgns.kernel.machine_code import get_target_cpu

type Scalar = float | np.floating


class Pointer(Protocol):
    """A raw pointer in compiled code. Indices may be negative, and are not checked."""

    def __getitem__(self, index: int, /) -> Any: ...
    def __setitem__(self, index: int, value: Any, /) -> None: ...


class Vector(Protocol):
    """A value of `VectorType` in compiled code."""

    def __add__(self, other: Vector | Scalar, /) -> Vector: ...
    def __sub__(self, other: Vector | Scalar, /) -> Vector: ...
    def __lt__(self, other: Vector | Scalar, /) -> bool: ...  # only for `min` and `max`, which are elementwise
    def __rsub__(self, other: float, /) -> Vector: ...
    def __mul__(self, other: Vector | Scalar, /) -> Vector: ...
    def __truediv__(self, other: Vector | Scalar, /) -> Vector: ...


FEATURES = get_target_cpu()[1].split(",")
LANE_COUNT = 16 if "+avx512bw" in FEATURES else 8 if "+avx" in FEATURES else 4
# Every 64-bit Arm CPU has 32 registers. LLVM lists no CPU features on macOS, so test the machine name.
REGISTER_COUNT = 32 if LANE_COUNT == 16 or platform.machine().lower() in ("arm64", "aarch64") else 16

INT = ir.IntType(32)
REGISTER = ir.VectorType(ir.FloatType(), LANE_COUNT)


class VectorType(types.Type):
    def __init__(self, count: int) -> None:
        self.register_count = count // LANE_COUNT
        super().__init__(f"Vector({count})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    # An array of registers, not one wide vector: LLVM splits a vector of 48 floats into scalars.
    def __init__(self, manager: Any, floats: VectorType) -> None:
        super().__init__(manager, floats, ir.ArrayType(REGISTER, floats.register_count))


class Emitter:
    """An LLVM IR builder with vector helpers. Other attributes are delegated to `builder`."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def __getattr__(self, instruction: str) -> Any:
        return getattr(self.builder, instruction)

    def shuffle(self, first: Any, second: Any, lanes: list[int]) -> Any:
        """Select `lanes` from the concatenation of `first` and `second`."""
        return self.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT, len(lanes)), lanes))

    def broadcast(self, scalar: Any) -> Any:
        """Return a register with `scalar` in every lane."""
        single = self.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, INT(0))
        return self.shuffle(single, single, [0] * LANE_COUNT)

    def concatenate(self, vectors: list[Any]) -> Any:
        """Return one wide vector from a power-of-two number of equal-length `vectors`."""
        while len(vectors) > 1:
            lanes = list(range(2 * vectors[0].type.count))
            vectors = [self.shuffle(a, b, lanes) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
        return vectors[0]

    def advance(self, pointer: Any, offset: Any) -> Any:
        return self.gep(pointer, [INT(offset) if isinstance(offset, int) else offset])

    def read(self, pointer: Any, offset: Any = 0, count: int = LANE_COUNT) -> Any:
        """Load `count` lanes from `pointer + offset`."""
        vector = ir.VectorType(pointer.type.pointee, count)
        return self.load(self.bitcast(self.advance(pointer, offset), vector.as_pointer()), align=4)

    def write(self, pointer: Any, offset: Any, vector: Any) -> None:
        """Store `vector` at `pointer + offset`."""
        self.store(vector, self.bitcast(self.advance(pointer, offset), vector.type.as_pointer()), align=4)

    def call_intrinsic(self, name: str, result: Any, *arguments: Any) -> Any:
        """Call `llvm.<name>`, whose return type is `result`, with `arguments`."""
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = self.module.globals.get(f"llvm.{name}") or ir.Function(self.module, signature, f"llvm.{name}")
        return self.call(function, arguments)

    def prefetch(self, pointer: Any, for_writing: bool) -> None:
        """Prefetch `pointer`. `for_writing` also takes ownership of the cache line, which saves a round trip."""
        address, locality, is_data = self.bitcast(pointer, ir.IntType(8).as_pointer()), INT(3), INT(1)
        self.call_intrinsic("prefetch.p0", ir.VoidType(), address, INT(int(for_writing)), locality, is_data)

    def unpack(self, floats: Any) -> list[Any]:
        """Return the elements of the aggregate `floats`."""
        return [self.extract_value(floats, index) for index in range(len(floats.type.elements))]

    def pack(self, registers: list[Any]) -> Any:
        """Return `registers` as one aggregate."""
        array = ir.ArrayType(REGISTER, len(registers))(ir.Undefined)
        for index, register in enumerate(registers):
            array = self.insert_value(array, register, index)
        return array

    def sum_quads(self, register_groups: Iterable[Sequence[Any]], add: Callable[[Any, Any], Any]) -> Any:
        """Sum each quad of lanes in groups of four registers with `add`; return [group, quad, register]."""

        def fold(a: Any, b: Any, lanes: tuple[int, ...]) -> Any:
            """Interleave within quads, which is the cheapest kind of shuffle, and add."""
            low = [quad + lane for quad in range(0, LANE_COUNT, 4) for lane in lanes]
            return add(self.shuffle(a, b, low), self.shuffle(a, b, [lane + 2 for lane in low]))

        singles, pairs = (0, LANE_COUNT, 1, LANE_COUNT + 1), (0, 1, LANE_COUNT, LANE_COUNT + 1)
        return self.concatenate(
            [fold(fold(a, b, singles), fold(c, d, singles), pairs) for a, b, c, d in register_groups]
        )


def define_intrinsic(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Any]:
    """Return an intrinsic's (`signature`, code generator). `emit` takes an `Emitter` and the argument values."""
    return signature, lambda _, builder, __, values: emit(Emitter(builder), *values)


def _register_elementwise(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Overload the binary `function` for operands of which at least one is a vector."""

    @type_callable(function)
    def create_typer(_: Any) -> Callable[[Any, Any], Any]:
        return lambda left, right: next((type_ for type_ in (left, right) if isinstance(type_, VectorType)), None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emitter, count = Emitter(builder), signature.return_type.register_count
        columns = [
            emitter.unpack(value)
            if isinstance(operand_type, VectorType)
            else [emitter.broadcast(context.cast(builder, value, operand_type, types.float32))] * count
            for value, operand_type in zip(values, signature.args, strict=True)
        ]
        return emitter.pack([emit(emitter, *row) for row in zip(*columns, strict=True)])

    for operands in ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)):
        lower_builtin(function, *operands)(generate)


_register_elementwise(operator.add, lambda emitter, a, b: emitter.fadd(a, b, flags=["contract"]))
_register_elementwise(operator.sub, lambda emitter, a, b: emitter.fsub(a, b, flags=["contract"]))
_register_elementwise(operator.mul, lambda emitter, a, b: emitter.fmul(a, b, flags=["contract"]))
_register_elementwise(operator.truediv, lambda emitter, a, b: emitter.fdiv(a, b))

_register_elementwise(min, lambda emitter, a, b: emitter.select(emitter.fcmp_ordered("<", a, b), a, b))
_register_elementwise(max, lambda emitter, a, b: emitter.select(emitter.fcmp_ordered(">", a, b), a, b))


@intrinsic(prefer_literal=True)
def zeros(_: Any, count: Any) -> Any:
    """Return a vector of `count` zeros. `count` must be a compile-time constant."""
    vector_type = VectorType(count.literal_value)
    return vector_type(count), lambda *_: ir.ArrayType(REGISTER, vector_type.register_count)(None)


@intrinsic(prefer_literal=True)
def load(_: Any, pointer: Any, count: Any) -> Any:
    """Return the `count` floats at `pointer`. `count` must be a compile-time constant."""
    vector_type = VectorType(count.literal_value)
    return define_intrinsic(
        vector_type(pointer, count),
        lambda emitter, start, _: emitter.pack(
            [emitter.read(start, part * LANE_COUNT) for part in range(vector_type.register_count)]
        ),
    )


@intrinsic
def store(_: Any, pointer: Any, floats: Any) -> Any:
    """Write the vector `floats` to `pointer`."""

    def emit(emitter: Emitter, start: Any, values: Any) -> None:
        for part, register in enumerate(emitter.unpack(values)):
            emitter.write(start, part * LANE_COUNT, register)

    return define_intrinsic(types.void(pointer, floats), emit)


@intrinsic
def compute_abs(_: Any, floats: Any) -> Any:
    """Return the absolute value of each lane of `floats`."""
    return define_intrinsic(
        floats(floats),
        lambda emitter, values: emitter.pack(
            [emitter.call_intrinsic(f"fabs.v{LANE_COUNT}f32", REGISTER, r) for r in emitter.unpack(values)]
        ),
    )


@intrinsic
def reduce_max(_: Any, floats: Any) -> Any:
    """Return the largest lane of `floats`. Lanes must be non-negative, since they are compared as integers."""

    def emit(emitter: Emitter, values: Any) -> Any:
        lanes = emitter.concatenate(emitter.unpack(values))
        bits = emitter.bitcast(lanes, ir.VectorType(INT, lanes.type.count))
        return emitter.bitcast(
            emitter.call_intrinsic(f"vector.reduce.smax.v{lanes.type.count}i32", INT, bits), ir.FloatType()
        )

    return define_intrinsic(types.float32(floats), emit)


@intrinsic
def add_lane_sums(_: Any, pointer: Any, four_rows: Any) -> Any:
    """Add the sum of the lanes of `four_rows[i]` to `pointer[i]`, for i from 0 to 3."""

    def emit(emitter: Emitter, start: Any, rows: Any) -> None:
        sums = emitter.sum_quads(zip(*map(emitter.unpack, emitter.unpack(rows)), strict=True), emitter.fadd)
        while half := sums.type.count // 8 * 4:
            sums = emitter.fadd(*(emitter.shuffle(sums, sums, list(range(index, index + half))) for index in (0, half)))
        emitter.write(start, 0, emitter.fadd(sums, emitter.read(start, 0, 4)))

    return define_intrinsic(types.void(pointer, four_rows), emit)


@intrinsic
def select_where_equal(_: Any, integers: Any, expected: Any, floats: Any) -> Any:
    """Return `floats` in the lanes where the int32 values at `integers` equal `expected`, and 0 elsewhere."""

    def emit(emitter: Emitter, start: Any, value: Any, values: Any) -> Any:
        equal = (
            emitter.icmp_signed("==", emitter.read(start, part * LANE_COUNT), emitter.broadcast(value))
            for part in range(floats.register_count)
        )
        return emitter.pack(
            [emitter.select(mask, r, REGISTER(None)) for mask, r in zip(equal, emitter.unpack(values), strict=True)]
        )

    return define_intrinsic(floats(integers, types.int32, floats), emit)


@intrinsic
def advance(_: Any, pointer: Any, offset: Any) -> Any:
    """The pointer to `pointer[offset]`."""
    return define_intrinsic(pointer(pointer, types.intp), Emitter.advance)


@intrinsic
def prefetch_to_read(_: Any, pointer: Any) -> Any:
    """Prefetch the cache line at `pointer` for reading."""
    return define_intrinsic(types.void(pointer), lambda emitter, address: emitter.prefetch(address, False))


@intrinsic
def prefetch_to_write(_: Any, pointer: Any) -> Any:
    """Prefetch the cache line at `pointer` for writing."""
    return define_intrinsic(types.void(pointer), lambda emitter, address: emitter.prefetch(address, True))
