"""Evaluates the requests of `gensim_client` until standard input closes. Runs on Python 3.13, without this package."""

import io
import itertools
import os
import pickle
import sys
import time
import traceback
from contextlib import suppress
from types import ModuleType
from typing import Any

import gensim

_objects: dict[int, object] = {}
_handles = itertools.count()


class _ResponsePickler(pickle.Pickler):
    def persistent_id(self, value: object) -> int | None:
        """Send a handle for a module or an object of gensim's, which the client cannot unpickle."""
        if isinstance(value, ModuleType) or str(getattr(value, "__module__", "")).startswith("gensim"):
            _objects[handle := next(_handles)] = value
            return handle
        return None


class _RequestUnpickler(pickle.Unpickler):
    def persistent_load(self, handle: int) -> object:
        return _objects[handle]


def _serialize(response: tuple[Any, float, str | None]) -> bytes:
    _ResponsePickler(buffer := io.BytesIO()).dump(response)
    return buffer.getvalue()


def _handle_request(request: bytes) -> bytes:
    """Return the pickled result, evaluation time in seconds, and traceback (None on success)."""
    try:
        expression, variables, working_directory, released_handles = _RequestUnpickler(io.BytesIO(request)).load()
        for handle in released_handles:
            del _objects[handle]
        os.chdir(working_directory)
        code = compile(expression, "<request>", "eval")
        start_time = time.perf_counter()
        result = eval(code, {"gensim": gensim, **variables})
        return _serialize((result, time.perf_counter() - start_time, None))
    except Exception:
        return _serialize((None, 0.0, traceback.format_exc()))


def serve_requests() -> None:
    """Read pickled requests from standard input, and write one response for each to standard output."""
    responses, sys.stdout = sys.stdout.buffer, sys.stderr  # A print() must not corrupt the responses.
    with suppress(EOFError):
        while True:
            pickle.dump(_handle_request(pickle.load(sys.stdin.buffer)), responses)
            responses.flush()


if __name__ == "__main__":
    serve_requests()
