"""Child interpreters that share their parent's import path, and exit when it does.

They are plain subprocesses. Unlike those of `multiprocessing`, they do not run the user's script again, need no
resource tracker, and can be started from a pool worker.
"""

import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from multiprocessing import connection
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from hogwild_w2v.errors import HogwildError, TrainingError

PACKAGE_DIRECTORY = Path(__file__).parent.parent
# On Windows, a virtual environment's python.exe is a launcher that runs the base interpreter as its child.
_HAS_VENV_LAUNCHER = sys.platform == "win32" and sys.prefix != sys.base_prefix
_BOOTSTRAP_CODE = (
    f"import sys; sys.path[:] = sys.argv[4:]; from {__name__} import _run_child; _run_child(*sys.argv[1:4])"
)


class ChildTraceback(Exception):
    """The formatted traceback of an exception in a child process."""


class _ChildFailure(NamedTuple):
    error: HogwildError | str  # Other exceptions are sent as text, because they may not survive pickling.
    traceback: str


class ChildProcess:
    """A process that calls `serve(pipe)` in `module`.

    Args:
        name: The name of the process in error messages.
        module: The dotted name of the module to import.
        environment: The child's environment variables.
        discard_stderr: Redirect the child's standard error to the null device.
    """

    def __init__(self, name: str, module: str, environment: Mapping[str, str], discard_stderr: bool = False) -> None:
        self.name = name
        interpreter, interpreter_environment = _get_interpreter_command()
        reserve_standard_descriptors()
        self.pipe, child_pipe = connection.Pipe()
        child_liveness_pipe, self._liveness_pipe = connection.Pipe(duplex=False)
        with child_pipe, child_liveness_pipe:
            handles = [child_pipe.fileno(), child_liveness_pipe.fileno()]
            self.process = subprocess.Popen(
                [*interpreter, "-c", _BOOTSTRAP_CODE, module, *map(str, handles), *get_import_path()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL if discard_stderr else None,
                env={**environment, **interpreter_environment},
                **_build_inheritance_options(handles),
            )

    def send(self, message: object) -> None:
        """Send `message` to the child. It is dropped if the child has exited."""
        with suppress(OSError):  # `receive` reports a dead child, with its last error.
            self.pipe.send(message)

    def receive(self) -> Any:
        """Wait for the child's next message, and return it.

        Raises:
            HogwildError: The child raised this error.
            TrainingError: The child raised any other exception, or exited.
        """
        try:
            message = self.pipe.recv()
        except EOFError, OSError:
            raise TrainingError(f"{self.name} {self._describe_exit()}.") from None
        if not isinstance(message, _ChildFailure):
            return message
        error = message.error
        if isinstance(error, str):
            error = TrainingError(f"{self.name} failed: {error}")
        raise error from ChildTraceback(f"\n{message.traceback}")

    def close(self) -> None:
        """Kill the child, wait for it, and close its pipes."""
        self.process.kill()
        self.process.wait()
        self.pipe.close()
        self._liveness_pipe.close()

    def _describe_exit(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        exit_code = self.process.returncode
        if exit_code is None or exit_code >= 0:
            return f"ended with exit code {exit_code}"
        name = {member.value: member.name for member in signal.Signals}.get(-exit_code, f"signal {-exit_code}")
        return f"was killed by {name}" + (", which often means that memory ran out" if name == "SIGKILL" else "")


def reserve_standard_descriptors() -> None:
    """Open the null device on each closed standard descriptor, so that no pipe or segment reuses its number."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _get_interpreter_command() -> tuple[list[str], dict[str, str]]:
    """Return the arguments and the additional environment variables that start this interpreter."""
    # Without -P, Python imports from the working directory before the bootstrap has set sys.path.
    flags = [*subprocess._args_from_interpreter_flags(), "-P"]  # type: ignore[attr-defined]
    if _HAS_VENV_LAUNCHER:  # Bypass it as multiprocessing does, so that `kill` and `wait` apply to the interpreter.
        return [sys._base_executable, *flags], {"__PYVENV_LAUNCHER__": sys.executable}  # type: ignore[attr-defined]
    return [sys.executable, *flags], {}


def get_import_path() -> list[str]:
    """Return `sys.path` for a child process.

    The last entry locates this package even if a relative entry did, and the working directory has since changed.
    """
    return [*(entry for entry in sys.path if isinstance(entry, str)), str(PACKAGE_DIRECTORY.parent)]


def _build_inheritance_options(handles: list[int]) -> dict[str, Any]:
    """Return the `Popen` arguments that let the child inherit `handles`."""
    if sys.platform == "win32":
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        return {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})}
    return {"pass_fds": handles}


def _exit_when_parent_exits(liveness_pipe: connection.Connection) -> None:
    with suppress(EOFError, OSError):
        liveness_pipe.recv_bytes()
    os._exit(1)


def _run_child(module: str, pipe_handle: str, liveness_handle: str) -> NoReturn:
    """Run `module.serve` in the child, send any exception to the parent, and exit."""
    reserve_standard_descriptors()
    pipe_type = getattr(connection, "PipeConnection", connection.Connection)  # Windows has its own.
    pipe, liveness_pipe = pipe_type(int(pipe_handle)), pipe_type(int(liveness_handle), writable=False)
    threading.Thread(target=_exit_when_parent_exits, args=[liveness_pipe], daemon=True).start()
    try:
        import_module(module).serve(pipe)
    except Exception as error:
        picklable_error = error if isinstance(error, HogwildError) else f"{type(error).__name__}: {error}"
        with suppress(OSError):
            pipe.send(_ChildFailure(picklable_error, traceback.format_exc()))
        os._exit(1)
    os._exit(0)
