"""Reading and writing the `.npy` format on open files."""

from typing import IO, BinaryIO

import numpy as np

from hogwild_w2v.storage import file_names
from hogwild_w2v.storage.integrity import compute_array_checksum


def read_array_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Return the shape, the Fortran-order flag and the dtype in `file`. Raise ValueError for an array of objects."""
    is_version_1 = np.lib.format.read_magic(file) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if is_version_1 else np.lib.format.read_array_header_2_0
    shape, is_fortran_order, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError("it holds Python objects")
    return shape, is_fortran_order, dtype


def map_array(file: BinaryIO) -> np.ndarray:
    """Return the array at the current position of `file`, memory-mapped if `file_names.USE_MMAP`."""
    # `np.load` cannot map an open file, and would suggest unpickling a damaged one.
    shape, is_fortran_order, dtype = read_array_header(file)
    array = np.memmap(file, dtype, "r", file.tell(), shape, "F" if is_fortran_order else "C")
    return np.asanyarray(array, order="C") if file_names.USE_MMAP else np.array(array, order="C")


def write_array(file: IO[bytes], array: np.ndarray) -> str:
    """Write `array` to `file` and return its checksum. `np.save` writes padded rows one float at a time."""
    np.lib.format.write_array_header_1_0(file, {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape})
    return compute_array_checksum(array, output_file=file)
