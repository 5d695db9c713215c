"""Fixed-width keys for tokens, which the interner compares a block at a time."""

from collections import defaultdict
from itertools import count

import numpy as np

from hogwild_w2v.config.limits import MAX_TOKEN_BYTES
from hogwild_w2v.errors import InputError

KEY_WIDTHS = (16, 32, 64)  # bytes: for English, for other scripts, and for ids such as UUIDs
_MAX_LONG_FRACTION = 0.03  # A token longer than the key needs a dict lookup, which is ten times slower.
_LONG_TOKEN_MARKER = np.uint64(0xFF << 56)  # The byte 0xFF never occurs in UTF-8.
_MASKS = {width: (np.tri(width + 1, width, -1, np.uint8) * np.uint8(255)).view(np.uint64) for width in KEY_WIDTHS}


class TokenKeyCodec:
    """Encodes a token as its NUL-padded bytes or, if it exceeds the key width, as a serial number."""

    def __init__(self) -> None:
        self._width = 0
        self._serials: defaultdict[bytes, int] = defaultdict(count().__next__)

    def encode_tokens(self, data: bytes, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Encode tokens as keys. The first call selects the key width; later calls are thread-safe.

        Args:
            data: UTF-8 text.
            starts: The byte offset of each token in `data`.
            lengths: The byte length of each token.

        Returns:
            A uint64 array of shape [tokens, width / 8].
        """
        if not self._width:
            sufficient_widths = (
                width for width in KEY_WIDTHS if (lengths > width).sum() <= _MAX_LONG_FRACTION * len(lengths)
            )
            self._width = next(sufficient_widths, KEY_WIDTHS[0])
        width = self._width
        padded = np.concatenate([np.frombuffer(data, np.uint8), np.zeros(width, np.uint8)])  # without the GIL
        windows = np.ndarray(len(data) + 1, f"V{width}", padded, strides=(1,))
        keys = windows[starts].view(np.uint64).reshape(-1, width // 8)
        keys &= _MASKS[width].take(lengths, axis=0, mode="clip")
        long_indices = np.flatnonzero(lengths > width)
        if lengths[long_indices].max(initial=0) > MAX_TOKEN_BYTES:
            raise InputError(f"The corpus holds a token longer than the limit of {MAX_TOKEN_BYTES:,} bytes.")
        slices = map(
            slice, starts[long_indices].tolist(), (starts[long_indices] + lengths[long_indices]).tolist(), strict=True
        )
        tokens = map(data.__getitem__, slices)
        keys[long_indices, 0], keys[long_indices, 1] = (
            np.fromiter(map(self._serials.__getitem__, tokens), np.uint64),
            _LONG_TOKEN_MARKER,
        )
        return keys

    def decode_keys(self, keys: np.ndarray) -> list[str]:
        """Return the token of each row of `keys`."""
        tokens = keys.view(f"S{self._width}")[:, 0].tolist()
        long_tokens = {serial: token for token, serial in self._serials.items()}
        long_indices = np.flatnonzero(keys[:, 1] == _LONG_TOKEN_MARKER)
        for index, serial in zip(long_indices.tolist(), keys[long_indices, 0].tolist(), strict=True):
            tokens[index] = long_tokens[serial]
        return b"\0".join(tokens).decode("utf-8", "surrogatepass").split("\0")
