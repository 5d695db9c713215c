"""The AVX-512 kernel on any processor with AVX2. LLVM splits its vectors, and we split its three own instructions."""

import re
from dataclasses import replace

import numpy as np
import pytest

from hogwild_w2v.sgns.engine_registry import get_engine_class
from tests.support.gradients import TOLERANCE, build_first_plan, compute_update, create_random_model

llvm = pytest.importorskip("llvmlite.binding")
cache = pytest.importorskip("hogwild_w2v.sgns.kernel.kernel_cache")
machine_code = cache.machine_code

# Each instruction's AVX2 form, its type of lanes, its number of operands, and its result's type of lanes.
SPLIT_INTRINSICS = {
    "mask.cvtps2dq.512": ("avx.cvt.ps2dq.256", "float", 1, "i32"),
    "packssdw.512": ("avx2.packssdw", "i32", 2, "i16"),
    "pmaddw.d.512": ("avx2.pmadd.wd", "i16", 2, "i32"),
}
LANES = {"float": 8, "i32": 8, "i16": 16}


def format_vector_type(lane, halves=1):
    return f"<{LANES[lane] * halves} x {lane}>"


def format_shuffle(first, second, kind, lanes):
    return f"shufflevector {kind} {first}, {kind} {second}, <{len(lanes)} x i32> <i32 {', i32 '.join(map(str, lanes))}>"


def define_split_intrinsic(name):
    narrow, lane, operands, result = SPLIT_INTRINSICS[name]
    parameters = [f"{format_vector_type(lane, 2)} %in{n}" for n in range(operands)] + ["<16 x i32>", "i16", "i32"] * (
        operands == 1
    )
    lines = [
        f"declare {format_vector_type(result)} @llvm.x86.{narrow}({', '.join([format_vector_type(lane)] * operands)})"
    ]
    lines += [f"define {format_vector_type(result, 2)} @halved.{name}({', '.join(parameters)}) {{ start:"]
    for half in (0, 1):
        lanes = range(half * LANES[lane], (half + 1) * LANES[lane])
        lines += [
            f"%in{n}.{half} = {format_shuffle(f'%in{n}', 'poison', format_vector_type(lane, 2), lanes)}"
            for n in range(operands)
        ]
        call_arguments = ", ".join(f"{format_vector_type(lane)} %in{n}.{half}" for n in range(operands))
        lines += [f"%out{half} = call {format_vector_type(result)} @llvm.x86.{narrow}({call_arguments})"]
    lines += [f"%out = {format_shuffle('%out0', '%out1', format_vector_type(result), range(2 * LANES[result]))}"]
    return "\n".join([*lines, f"ret {format_vector_type(result, 2)} %out }}"])


@pytest.mark.slow
@pytest.mark.skipif("+avx2" not in machine_code.get_target_cpu()[1], reason="platform: needs AVX2")
@pytest.mark.parametrize("architecture, objective", [("skipgram", "sgns"), ("cbow", "hierarchical")])
def test_the_kernel_is_right_with_sixteen_lanes(monkeypatch, architecture, objective):
    with monkeypatch.context() as patch:
        patch.setenv("NUMBA_CPU_NAME", "x86-64-v4")
        patch.setenv("NUMBA_CPU_FEATURES", "+avx,+avx2,+fma,+avx512f,+avx512bw")
        kind = replace(cache.Variant("step").kind, architecture=architecture, objective=objective)
        built = [cache.get_bitcode.__wrapped__(cache.Variant(half, kind)).code for half in ("step", "gradient")]
    addresses = []
    for bitcode in built:
        text = re.sub(r"declare .*@llvm\.x86\.avx512\..*", "", str(llvm.parse_bitcode(bitcode)))
        assert "@llvm.x86.avx512.pmaddw" in text
        text = "\n".join(
            [text.replace("@llvm.x86.avx512.", "@halved."), *map(define_split_intrinsic, SPLIT_INTRINSICS)]
        )
        addresses.append(
            machine_code.load_object_code(machine_code.emit_object_code(llvm.parse_assembly(text).as_bitcode(), ()))
        )
    monkeypatch.setattr(f"{get_engine_class('numba').__module__}.load_kernels", lambda *_: addresses)

    random = np.random.default_rng(0)
    lines = [random.integers(90, size=length).tolist() for length in (3, 150, 9, 40)]
    for dim, window, tiles in [(7, 1, 1), (33, 5, 2), (48, 20, 4), (100, 5, 3), (130, 10, 1)]:
        plan, recipe, setup, words = build_first_plan(
            lines, window=window, architecture=architecture, objective=objective
        )
        recipe = replace(recipe, step_tiles=tiles, noise_tiles=tiles)
        plan = replace(plan, noise=plan.noise[::tiles].repeat(tiles, axis=0)[: plan.tile_count])
        model = create_random_model(len(words), dim, setup=setup)
        numpy, numba = (compute_update(engine, model, recipe, plan) for engine in ("numpy", "numba"))
        np.testing.assert_allclose(numba, numpy, atol=3 * TOLERANCE["numba"] * np.abs(numpy).max())
