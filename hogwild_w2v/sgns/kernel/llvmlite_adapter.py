"""Every use of llvmlite outside its public API. tests/sgns/test_adapters.py checks these assumptions."""

import ctypes

from llvmlite import binding as llvm

_PLACEHOLDER = ctypes.c_int64()


def disable_code_generation() -> None:
    """Stop every execution engine in this process from generating machine code.

    Numba would make each stage callable, which takes a quarter of the compile time. Only the bitcode is needed.
    """
    llvm.ExecutionEngine.finalize_object = lambda *_: None
    for method_name in ("get_function_address", "get_global_value_address"):
        setattr(llvm.ExecutionEngine, method_name, lambda *_: ctypes.addressof(_PLACEHOLDER))


def detach_engine(engine: llvm.ExecutionEngine) -> None:
    """Release ownership of `engine` without freeing it, so that its code stays mapped until the process exits."""
    engine.detach()
