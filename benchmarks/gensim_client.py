"""Calls gensim in its Python 3.13 environment, for tests and benchmarks.

One `gensim_server` subprocess serves all calls, because importing gensim is slow. Plain data and arrays are copied in
both directions. Modules and gensim's objects stay in the subprocess, and are represented by a `RemoteObject`.
"""

import atexit
import io
import os
import pickle
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

_SERVER_SCRIPT = Path(__file__).with_name("gensim_server.py").absolute()
_DEFAULT_PYTHON = _SERVER_SCRIPT.parent.parent / ".venv-gensim" / "bin" / "python"
_released_handles: list[int] = []


class GensimNotInstalledError(RuntimeError):
    """The gensim environment does not exist."""


class RemoteError(RuntimeError):
    """A request raised an exception in the subprocess. The message is its traceback."""


class RemoteObject:
    """Forwards attribute access, calls and indexing to an object in the subprocess."""

    _handle: int

    def __init__(self, handle: int) -> None:
        vars(self)["_handle"] = handle

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Introspection by pytest or NumPy must see the proxy itself.
            raise AttributeError(name)
        values = evaluate_expression("[getattr(target, name)] if hasattr(target, name) else []", target=self, name=name)
        if not values:
            raise AttributeError(name)
        return values[0]

    def __setattr__(self, name: str, value: object) -> None:
        evaluate_expression("setattr(target, name, value)", target=self, name=name, value=value)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return evaluate_expression("target(*args, **kwargs)", target=self, args=args, kwargs=kwargs)

    def __getitem__(self, key: object) -> Any:
        return evaluate_expression("target[key]", target=self, key=key)

    def __contains__(self, key: object) -> bool:
        return evaluate_expression("key in target", target=self, key=key)

    def __del__(self) -> None:
        _released_handles.append(self._handle)


class _RequestPickler(pickle.Pickler):
    def persistent_id(self, value: object) -> int | None:
        return value._handle if isinstance(value, RemoteObject) else None


class _ResponseUnpickler(pickle.Unpickler):
    def persistent_load(self, handle: int) -> RemoteObject:
        return RemoteObject(handle)


def find_gensim_python() -> Path:
    """Return the interpreter that `GENSIM_PYTHON` names, or else the one that `make gensim` creates.

    Raises:
        GensimNotInstalledError: That interpreter does not exist.
    """
    path = Path(os.environ.get("GENSIM_PYTHON") or _DEFAULT_PYTHON).absolute()
    if not path.is_file():
        raise GensimNotInstalledError(f"{path} does not exist. Run `make gensim`, or set GENSIM_PYTHON.")
    return path


@cache
def _start_server() -> subprocess.Popen[bytes]:
    command = [str(find_gensim_python()), "-I", str(_SERVER_SCRIPT)]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(process.communicate)
    return process


def time_expression(expression: str, /, **variables: Any) -> tuple[Any, float]:
    """Evaluate an expression in the subprocess, in the caller's working directory.

    Args:
        expression: Python source, in which the name `gensim` is defined.
        **variables: Further names for `expression`. Values are picklable or `RemoteObject`s.

    Returns:
        The result, and the seconds that evaluation took, excluding the transfer of variables and result.

    Raises:
        GensimNotInstalledError: The gensim environment does not exist.
        RemoteError: `expression` raised an exception.
    """
    process = _start_server()
    assert process.stdin and process.stdout
    released_handles = [_released_handles.pop() for _ in range(len(_released_handles))]
    _RequestPickler(request := io.BytesIO()).dump((expression, variables, str(Path.cwd()), released_handles))
    pickle.dump(request.getvalue(), process.stdin)
    process.stdin.flush()
    result, seconds, traceback = _ResponseUnpickler(io.BytesIO(pickle.load(process.stdout))).load()
    if traceback:
        raise RemoteError(traceback)
    return result, seconds


def evaluate_expression(expression: str, /, **variables: Any) -> Any:
    """Return only the result of `time_expression(expression, **variables)`."""
    return time_expression(expression, **variables)[0]


def create_keyed_vectors(words: list[Any], matrix: Any) -> Any:
    """Return gensim's `KeyedVectors`, as a `RemoteObject`, with one row of `matrix` for each of `words`."""
    vectors = evaluate_expression("gensim.models.KeyedVectors(dim)", dim=matrix.shape[1])
    vectors.add_vectors(words, matrix)
    return vectors
