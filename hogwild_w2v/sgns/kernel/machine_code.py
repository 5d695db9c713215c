"""From a kernel's bitcode to machine code that can be called, with llvmlite alone.

Importing Numba costs a worker 0.3 s and 120 MB. The kernel calls nothing outside itself, so Numba's back end is enough.
"""

import os
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from llvmlite import binding as llvm

from hogwild_w2v.sgns.kernel.llvmlite_adapter import detach_engine

ENTRY_SYMBOL = "kernel"
CONSTANT_PREFIX = "constant."  # prefixes the symbol that overrides an integer argument
_ALWAYS_LINKED = ("llvm.", "memset", "memcpy")

type Constants = tuple[tuple[str, int], ...]  # (name, value) of the integer arguments to specialize for


def get_target_cpu() -> tuple[str, str]:
    """Return the CPU's name and features. NUMBA_CPU_NAME and NUMBA_CPU_FEATURES override them."""
    name = os.environ.get("NUMBA_CPU_NAME")
    features = ""
    with suppress(RuntimeError):  # LLVM cannot list them on every system.
        features = "" if name == "generic" else llvm.get_host_cpu_features().flatten()
    return name or llvm.get_host_cpu_name(), os.environ.get("NUMBA_CPU_FEATURES", features)


def create_target_machine() -> Any:
    """Return an LLVM target machine for `get_target_cpu()`."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    name, features = get_target_cpu()
    relocation = "static" if target.name.startswith("x86") else "default"  # as Numba chooses
    return target.create_target_machine(name, features, 3, relocation, "jitdefault", jit=True)


def emit_object_code(bitcode: bytes, constants: Constants) -> bytes:
    """Optimize `bitcode`, specialized for `constants`, and return it as an object file."""
    module, machine = llvm.parse_bitcode(bitcode), create_target_machine()
    definitions = (f"@{CONSTANT_PREFIX}{name} = constant i64 {number}" for name, number in constants)
    module.link_in(llvm.parse_assembly("\n".join(definitions)))
    # With one entry point, the optimiser sees that nothing raises, and drops Numba's calls into Python.
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != ENTRY_SYMBOL:
            value.linkage = "internal"
            if value.is_function:
                value.add_function_attribute("alwaysinline")
    tuning = llvm.create_pipeline_tuning_options(speed_level=1)
    # The loops are short and already in vectors. Unrolling pays only where their lengths are known.
    tuning.loop_vectorization = tuning.loop_interleaving = False
    tuning.loop_unrolling = bool(constants)
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    # LLVM would abort the worker that loads such code.
    if unresolved := [f.name for f in module.functions if f.is_declaration and not f.name.startswith(_ALWAYS_LINKED)]:
        raise RuntimeError(f"The kernel calls external functions: {', '.join(unresolved)}")
    return machine.emit_object(module)


def serve(pipe: Connection) -> None:
    """Child process entry point: receive (bitcode, constants) from `pipe`, and send the object code."""
    pipe.send(emit_object_code(*pipe.recv()))


def load_object_code(code: bytes) -> int:
    """Map the object file `code` into this process, and return the address of its entry point."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), create_target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    address = engine.get_function_address(ENTRY_SYMBOL)
    detach_engine(engine)
    return address
