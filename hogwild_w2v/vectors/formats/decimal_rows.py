"""A vectorized parser for the usual rows of a text vector file. It releases the GIL, unlike `np.loadtxt`.

A number such as `-0.0123` is read as the 16 bytes that end with it, and converted eight digits at a time. Its digits
and its power of ten are both exact in float64, so their quotient is correctly rounded, as `strtod`'s result is.
"""

import re

import numpy as np

_WINDOW_BYTES = 16
_MAX_DECIMAL_COUNT = 14  # With the integer digit, the mantissa stays below 2**53.
_BATCH_NUMBER_COUNT = 1 << 14  # keeps the temporaries in the CPU cache
_MAX_IRREGULAR_SHARE = 0.2  # above this, `np.loadtxt` on whole lines is faster
_DECIMAL_MASKS = np.array(
    [bytes(_WINDOW_BYTES - count) + b"\xff" * count for count in range(_MAX_DECIMAL_COUNT + 1)], f"V{_WINDOW_BYTES}"
)
_POWERS_OF_TEN = np.array([float(10**count) for count in range(_MAX_DECIMAL_COUNT + 1)])
_EACH_BYTE = 0x0101010101010101


def parse_floats(lines: list[bytes], dim: int) -> np.ndarray | None:
    """Return the float32 matrix of `lines`, or None unless each has `dim` numbers in any notation."""
    if not lines[0].decode("latin-1").strip():  # NumPy warns if it finds no data at all.
        return None
    try:
        rows = np.loadtxt(lines, np.float32, comments=None, encoding="latin-1", ndmin=2)
    except ValueError:
        return None
    return rows if rows.shape == (len(lines), dim) else None


def parse_regular_rows(chunk: bytes, dim: int) -> tuple[list[bytes], np.ndarray] | None:
    """Parse rows that all have the same whitespace: one separator before each number, and none in the word.

    Args:
        chunk: Complete lines.
        dim: The number of floats in a row.

    Returns:
        The words and their vectors, or None if `chunk` needs the general parser, which also reports errors.
    """
    first_line = chunk[: chunk.find(b"\n") + 1]
    pattern = bytes(filter(b"\t\n\r ".__contains__, first_line))
    if not re.fullmatch(rb"(?: {%d}|\t{%d})[ \t]?\r?\n" % (dim, dim), pattern) or not chunk.endswith(b"\n"):
        return None
    if len(first_line) > (dim + 4) * (_WINDOW_BYTES + 2):  # float64 precision
        return None
    content = np.zeros(_WINDOW_BYTES + len(chunk) + 2, np.uint8)  # Padding keeps all reads in bounds.
    text = content[_WINDOW_BYTES:]
    text[:-2] = np.frombuffer(chunk, np.uint8)
    offsets: np.ndarray = np.flatnonzero(text[:-2] <= ord(" "))
    if text.take(offsets).tobytes() != pattern * (len(offsets) // len(pattern)):
        return None
    offsets = offsets.reshape(-1, len(pattern))
    if (offsets[:, -1] - offsets[:, dim] != len(pattern) - 1 - dim).any():  # a field inside the line terminator
        return None

    windows = np.ndarray(len(chunk) + 1, f"V{_WINDOW_BYTES}", content, strides=(1,))  # indexed by their end in `text`
    rows, batch_row_count = np.empty((len(offsets), dim), np.float32), 1 + _BATCH_NUMBER_COUNT // dim
    for first_row in range(0, len(rows), batch_row_count):
        batch = slice(first_row, first_row + batch_row_count)
        starts, ends = (offsets[batch, :dim] + 1).ravel(), offsets[batch, 1 : dim + 1].ravel()
        values, is_regular = _parse_decimals(text, windows[ends], starts, ends)
        if len(irregular := np.flatnonzero(~is_regular)):
            if len(irregular) > max(_MAX_IRREGULAR_SHARE * len(values), dim):
                return None
            if (column := parse_floats(_slice_fields(chunk, starts[irregular], ends[irregular]), 1)) is None:
                return None
            values[irregular] = column[:, 0]
        rows[batch] = values.reshape(-1, dim)
    return _slice_fields(chunk, np.append(0, offsets[:-1, -1] + 1), offsets[:, 0]), rows


def _slice_fields(chunk: bytes, starts: np.ndarray, ends: np.ndarray) -> list[bytes]:
    return [chunk[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def _parse_decimals(
    text: np.ndarray, windows: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of the fields, and a mask of the valid ones: a sign, one digit, a point and the decimals."""
    is_negative = text.take(starts) == ord("-")
    digit_offsets = starts + is_negative
    integer_digits = text.take(digit_offsets) - ord("0")
    decimal_counts = ends - digit_offsets - 2
    is_regular = (integer_digits < 10) & (text[1:].take(digit_offsets) == ord("."))
    is_regular &= decimal_counts.view(np.uintp) <= _MAX_DECIMAL_COUNT

    digits = windows.view("<u8")
    digits ^= ord("0") * _EACH_BYTE
    digits &= _DECIMAL_MASKS.take(decimal_counts, mode="clip").view("<u8")
    overflows = digits + (0x80 - 10) * _EACH_BYTE  # sets the high bit of a byte above 9
    overflows |= digits
    is_regular &= (overflows[::2] | overflows[1::2]) & 0x80 * _EACH_BYTE == 0
    # Each step merges adjacent groups of digits: ones into pairs, pairs into fours, and fours into eights.
    for lane_type, factor, bit_count in (("<u2", 10, 8), ("<u4", 100, 16), ("<u8", 10_000, 32)):
        lanes = digits.view(lane_type)
        lanes *= (factor << bit_count) + 1
        lanes >>= bit_count

    groups, scales = digits.view("<i8"), _POWERS_OF_TEN.take(decimal_counts, mode="clip")
    values = integer_digits * scales
    values += groups[::2] * 10**8 + groups[1::2]
    values /= scales
    result = values.astype(np.float32)
    result.view(np.uint32)[:] |= is_negative.astype(np.uint32) << 31
    return result, is_regular
