"""Detection of damage in stored files: checksums, typed decoding, and the error that names the file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hogwild_w2v.errors import InputError

_BLOCK_FLOAT_COUNT = 1 << 17


class DamagedFileError(InputError):
    """A stored file that fails validation. `path` and `reason` are the parts of the message."""

    path: Path
    reason: str


@contextmanager
def translate_parse_errors(path: Path, hint: str = "") -> Iterator[None]:
    """Convert parsing exceptions to a `DamagedFileError` error whose message names `path` and ends with `hint`."""
    from tokenize import TokenError  # from the header of a .npy file

    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}") from error
    except (ValueError, LookupError, TypeError, EOFError, ArithmeticError, RuntimeError, SyntaxError, TokenError) as e:
        reason = f"it lacks {e}" if isinstance(e, KeyError) and " " not in str(e) else str(e)[:200].rstrip(".")
        damage_error = DamagedFileError(
            f"{path} is damaged, or was not written by hogwild-w2v: {reason}. {hint}".strip()
        )
        damage_error.path, damage_error.reason = path, reason
        raise damage_error from e


def decode_json[Stored](content: bytes, schema: type[Stored]) -> Stored:
    """Return the JSON `content` as an instance of `schema`. Raise ValueError if it does not conform."""
    # msgspec's own parser refuses lone surrogates, which words and file names can hold.
    return msgspec.convert(json.loads(content), schema)


def check_dtype_and_shape(array: np.ndarray, dtype: Any, shape: tuple[int, ...], name: str = "it") -> None:
    """Raise ValueError, with `name` as its subject, unless `array` has `dtype` and `shape`."""
    if (array.dtype, array.shape) != (dtype, shape):
        raise ValueError(f"{name} should hold {dtype} of shape {shape}, not {array.dtype} of {array.shape}")


def hash_bytes(content: bytes) -> str:
    """Return the checksum of `content`, in the manifest's notation."""
    import xxhash

    return f"xxh3:{xxhash.xxh3_128_hexdigest(content)}"


def hash_json(value: object) -> str:
    """Return a checksum of the JSON `value` that does not depend on whitespace or key order."""
    return hash_bytes(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


def hash_manifest(content: dict[str, Any]) -> str:
    """Return the checksum of the sections of a manifest's JSON `content` that query results depend on."""
    listed_files = sorted(content.get("checksums", {}).keys() - {"manifest.json"})
    return hash_json([content["model"], content["tokenizer"], listed_files])


def compute_array_checksum(matrix: np.ndarray, output_file: Any = None) -> str:
    """Return the checksum of `matrix` in row-major order. Also write its bytes to `output_file`, if there is one."""
    import xxhash

    matrix = np.asarray(matrix)  # Slicing an `np.memmap` is slower.
    digest, block_row_count = xxhash.xxh3_128(), max(1, _BLOCK_FLOAT_COUNT // max(1, matrix[:1].size))
    for start in range(0, len(matrix), block_row_count):
        digest.update(block := np.ascontiguousarray(matrix[start : start + block_row_count]).data)
        if output_file:
            output_file.write(block)
    return f"xxh3:{digest.hexdigest()}"
