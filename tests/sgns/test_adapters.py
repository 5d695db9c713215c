"""The private Numba and llvmlite interfaces that the adapter modules depend on."""

import ctypes
import gc

import pytest

numba = pytest.importorskip("numba")
llvm = pytest.importorskip("llvmlite.binding")
argument_type = pytest.importorskip("hogwild_w2v.sgns.kernel.argument_type")

from hogwild_w2v.sgns.kernel import arguments, llvmlite_adapter, machine_code, numba_adapter  # noqa: E402

RETURN_SEVEN = f"define i64 @{machine_code.ENTRY_SYMBOL}() {{ ret i64 7 }}"


def test_stage_compiles_once_for_all_integer_literals():
    double = numba_adapter.stage(lambda value: 2 * value)
    assert numba.njit(lambda: double(1) + double(numba.int32(2)))() == 6
    assert double.signatures == [(numba.int64,)], "Dispatcher.get_call_template has changed: update numba_adapter.py"


def test_struct_fields_are_typed_as_attributes():
    struct_type = argument_type.StructType(arguments.RowSumArguments)
    read_stride = numba.cfunc(numba.int64(struct_type))(lambda args: args.stride)
    result = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(read_stride.address)((ctypes.c_int64 * 6)(0, 48))
    assert result == 48, "AttributeTemplate.generic_resolve has changed: update numba_adapter.py"


def test_code_generation_can_be_disabled(monkeypatch):
    for name in ("finalize_object", "get_function_address", "get_global_value_address"):
        assert hasattr(llvm.ExecutionEngine, name), f"ExecutionEngine.{name} is gone: update llvmlite_adapter.py"
        monkeypatch.setattr(llvm.ExecutionEngine, name, getattr(llvm.ExecutionEngine, name))  # restored afterwards
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(RETURN_SEVEN), machine_code.create_target_machine())
    generated = []
    engine.set_object_cache(lambda module, code: generated.append(code))
    llvmlite_adapter.disable_code_generation()
    engine.finalize_object()
    assert engine.get_function_address(machine_code.ENTRY_SYMBOL)
    assert not generated, "llvmlite still generates code: update llvmlite_adapter.py"


def test_loaded_code_outlives_its_engine():
    assert hasattr(llvm.ExecutionEngine, "detach"), "ExecutionEngine.detach is gone: update llvmlite_adapter.py"
    code = machine_code.emit_object_code(llvm.parse_assembly(RETURN_SEVEN).as_bitcode(), ())
    address = machine_code.load_object_code(code)
    gc.collect()
    assert ctypes.CFUNCTYPE(ctypes.c_int64)(address)() == 7
