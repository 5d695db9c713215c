"""The process in which Numba turns a kernel into LLVM bitcode."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from llvmlite import binding as llvm

from hogwild_w2v.sgns.kernel import variant
from hogwild_w2v.sgns.kernel.llvmlite_adapter import disable_code_generation
from hogwild_w2v.sgns.kernel.machine_code import ENTRY_SYMBOL
from hogwild_w2v.system.child_process import PACKAGE_DIRECTORY


def _ignore_numba_config_file() -> None:
    """Numba rereads `.numba_config.yaml` in the working directory at every compile, and has no option to skip it."""
    with suppress(FileNotFoundError):  # A deleted working directory holds no such file.
        sys.path[:] = map(os.path.abspath, sys.path)
        os.chdir(Path(__file__).parent)


def _compile_bitcode() -> bytes:
    entry = import_module(f"{__package__}.{variant.current_variant.module}").entry
    module = llvm.parse_assembly(entry.inspect_llvm())
    module.get_function(entry.native_name).name = ENTRY_SYMBOL
    return module.as_bitcode()


def serve(pipe: Connection) -> None:
    """Child process entry point: receive a `Variant` from `pipe`; send its bitcode and the imported source paths."""
    gc.disable()  # This process ends within seconds.
    sys.modules["scipy"] = None  # type: ignore[assignment]  # Numba does without it, and it is slow to import.
    _ignore_numba_config_file()
    disable_code_generation()
    variant.current_variant = pipe.recv()
    code = _compile_bitcode()
    files = [
        Path(module.__file__ or "")
        for name, module in sys.modules.items()
        if name.split(".")[0] == PACKAGE_DIRECTORY.name
    ]
    pipe.send((code, sorted(str(file.relative_to(PACKAGE_DIRECTORY)) for file in files)))
