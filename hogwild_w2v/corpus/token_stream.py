"""The encoded corpus as workers see it: two memory-mapped files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

TOKEN_IDS_FILE = "types.int32"
LINE_STARTS_FILE = "line_starts.int64"


@dataclass(frozen=True)
class TokenStream:
    token_ids: np.ndarray  # int32 [tokens]: ids are assigned in order of first appearance
    line_starts: np.ndarray  # int64 [lines + 1]: strictly increasing from 0 to the token count

    @classmethod
    def open(cls, directory: Path) -> TokenStream:
        """Memory-map the stream in `directory`, read-only."""
        # Plain views: slicing the memmap subclass costs ten times as much.
        return cls(
            np.asarray(np.memmap(directory / TOKEN_IDS_FILE, "<i4", "r")),
            np.asarray(np.memmap(directory / LINE_STARTS_FILE, "<i8", "r")),
        )

    def gather_segments(self, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Concatenate the token ranges [`starts[i]`, `stops[i]`). Each range starts a new line.

        Returns:
            The token ids, and the line starts within them followed by their length.
        """
        segments = [self.token_ids[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]
        token_ids = np.concatenate([self.token_ids[:0], *segments], dtype=np.intp)
        first_line = np.searchsorted(self.line_starts, starts, "right") - 1
        line_counts = np.searchsorted(self.line_starts, stops) - first_line
        segment = np.arange(len(starts)).repeat(line_counts)
        lines = np.arange(len(segment)) + (first_line - np.cumsum(line_counts) + line_counts)[segment]
        segment_offsets = np.cumsum(stops - starts) - stops
        line_starts = np.maximum(self.line_starts[lines], starts[segment]) + segment_offsets[segment]
        return token_ids, np.append(line_starts, len(token_ids))
