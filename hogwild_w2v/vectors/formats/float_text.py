"""Printing float32 matrices by table look-up, which is faster than formatting one float at a time.

A number fills four cells of four bytes, such as " -0." "0123" "4567" "89". Unused bytes are NUL, and are deleted last.
"""

import io

import numpy as np

_EXPONENTS = np.arange(-45, 39)  # every decimal exponent of a float32
# Twelve decimals suffice for these exponents. For the others, the last cell holds a suffix such as "e-05".
_IS_FIXED_POINT = (_EXPONENTS >= -4) & (_EXPONENTS <= 0)
_TO_NINE_DIGITS = 10.0 ** (8 - _EXPONENTS)
_TO_TWELVE_DECIMALS = 10.0 ** (4 + _EXPONENTS * _IS_FIXED_POINT)


def _encode_cells(texts: list[str]) -> np.ndarray:
    return np.array(texts, "S4").view(np.uint32)


_SUFFIXES = _encode_cells([f"e{exponent:+03}" for exponent in _EXPONENTS]) * ~_IS_FIXED_POINT
_PREFIXES = _encode_cells([f" {sign}{digit}." for sign in ("", "-") for digit in range(10)])
_DIGIT_GROUPS = [f"{number:04}" for number in range(10_000)]
# The first half has no trailing zeros. The second half is used when nonzero digits follow.
_DIGITS = _encode_cells([group.rstrip("0") for group in _DIGIT_GROUPS] + _DIGIT_GROUPS)


def format_float_rows(rows: np.ndarray) -> list[bytes]:
    """Return a line for each of the finite `rows`, with a space before each number. Nine digits round-trip float32."""
    magnitudes = np.abs(rows, dtype=np.float64)
    exponents = (np.log10(magnitudes + (magnitudes == 0)) - _EXPONENTS[0]).astype(np.intp)
    digits = np.minimum(np.rint(magnitudes * _TO_NINE_DIGITS[exponents]), 999_999_999)
    remaining_digits = (digits * _TO_TWELVE_DECIMALS[exponents]).astype(np.int64)
    cells = np.empty((len(rows), 4 * rows.shape[1] + 1), np.uint32)
    has_later_digits = np.zeros(rows.shape, bool)
    for cell in (3, 2, 1):
        quotient = remaining_digits // 10_000
        group, remaining_digits = remaining_digits - quotient * 10_000, quotient
        cells[:, cell::4] = _DIGITS[group + has_later_digits * 10_000]
        has_later_digits |= group > 0
    cells[:, 1::4][~has_later_digits] = _encode_cells(["0"])
    cells[:, 3::4] |= _SUFFIXES[exponents]
    cells[:, :-1:4] = _PREFIXES[remaining_digits + np.signbit(rows) * 10]
    cells[:, -1] = _encode_cells(["\n"])
    return io.BytesIO(cells.tobytes().translate(None, b"\0")).readlines()  # much faster than splitlines
