"""Validation of output paths, so that no command or method replaces its input or part of a run."""

import os
from collections.abc import Iterable
from pathlib import Path

from hogwild_w2v.errors import InputError
from hogwild_w2v.storage import file_names
from hogwild_w2v.system.filesystem import translate_write_errors

_RUN_ENTRY_NAMES = (
    file_names.MANIFEST,
    *file_names.MODEL_FILES,
    file_names.CHECKPOINT,
    file_names.CORPUS_COPY_DIRECTORY,
    file_names.LOCK,
    file_names.PENDING_RUN,
    file_names.COMMITTED_RUN,
)


def check_output_path(path: Path, input_paths: Iterable[Path | None] = ()) -> None:
    """Refuse an output that is an input or a file of any run directory, also through a link.

    Args:
        path: The output, which need not exist.
        input_paths: The files and run directories that the output is computed from. None is skipped.

    Raises:
        InputError: Writing to `path` would destroy an input or damage a run.
    """
    with translate_write_errors(path):
        # A symbolic link may be inside the run directory, or point into it.
        for resolved_path in (path.parent.resolve() / path.name, path.resolve()):
            for entry in (resolved_path, *resolved_path.parents):
                if entry.name.lower() in _RUN_ENTRY_NAMES and _is_run_directory(entry.parent):
                    raise InputError(
                        f"The output {path} is a file of the run directory {entry.parent}. Choose another path."
                    )
        if not path.is_file():
            return
        for input_path in (input_path.expanduser() for input_path in input_paths if input_path):
            for input_file in map(input_path.joinpath, _RUN_ENTRY_NAMES) if input_path.is_dir() else [input_path]:
                if input_file.exists() and path.samefile(input_file):
                    raise InputError(f"The output {path} is the input {input_file}. Choose another path.")


def prepare_output_file(path: Path, overwrite: bool, input_paths: Iterable[Path | None]) -> None:
    """Validate a command's output before the work starts, and create its parent directory.

    Args:
        path: The output file.
        overwrite: Whether an existing file may be replaced.
        input_paths: As for `check_output_path`. They are not replaced even with `overwrite`.

    Raises:
        InputError: `path` is protected, exists or is not writable.
    """
    check_output_path(path, input_paths)
    if path.exists() and not (overwrite and path.is_file()):
        raise InputError(f"{path} exists. Choose another name" + (", or --overwrite." if path.is_file() else "."))
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write to {path.parent}: Permission denied")


def _is_run_directory(directory: Path) -> bool:
    """Decide by file names alone, so that a damaged run, or one of a later format, is protected too."""
    if (directory / file_names.COMMITTED_RUN / file_names.MANIFEST).is_file():  # A commit is running or was killed.
        return True
    return (directory / file_names.MANIFEST).is_file() and (directory / file_names.VOCABULARY).is_file()
