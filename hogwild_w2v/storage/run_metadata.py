"""The metadata of a run in memory, either read from a run directory or about to be written to one."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from hogwild_w2v.corpus.item_trends import ItemTrends
from hogwild_w2v.errors import InputError
from hogwild_w2v.storage import file_names
from hogwild_w2v.storage.integrity import compute_array_checksum, decode_json, translate_parse_errors
from hogwild_w2v.storage.manifest import Manifest
from hogwild_w2v.storage.migrations import migrate_settings
from hogwild_w2v.text.phrase_table import PhraseTable
from hogwild_w2v.text.tokenizer import CustomTokenizer, Tokenizer, raise_missing_tokenizer


@dataclass
class RunMetadata:
    """Everything in a run except its vocabulary and matrices."""

    manifest: Manifest
    attachments: dict[str, bytes] = field(default_factory=dict)  # the content of `file_names.ATTACHMENTS`
    directory: Path | None = None  # the source, if it was read from disk
    unverified_arrays: dict[str, np.ndarray] = field(default_factory=dict)  # stored matrices, by file name

    def parse_settings(self) -> dict[str, Any]:
        """Return the settings of `config.yaml`, migrated to the current format, with their values as text."""
        from hogwild_w2v.config.yaml_file import parse_yaml_mapping

        settings = parse_yaml_mapping(
            self.attachments.get(file_names.CONFIG, b""), Path(self.directory or "", file_names.CONFIG)
        )
        return migrate_settings(settings, self.manifest.format_version)

    @cached_property
    def phrases(self) -> PhraseTable:
        """The phrase table, parsed on first use."""
        with translate_parse_errors(Path(self.directory or "", file_names.PHRASES)):
            return decode_json(self.attachments.get(file_names.PHRASES, b"{}"), PhraseTable)

    @cached_property
    def trends(self) -> ItemTrends | None:
        """The item trends, parsed on first use. None unless the run was trained on timed events."""
        content = self.attachments.get(file_names.TRENDS)
        with translate_parse_errors(Path(self.directory or "", file_names.TRENDS)):
            return None if content is None else decode_json(content, ItemTrends)

    def create_tokenizer(self, custom_tokenizer: CustomTokenizer | None = None) -> Tokenizer:
        """Return the run's tokenizer. `custom_tokenizer`, if not None, replaces its splitting rule."""
        metadata = self.manifest.tokenizer
        phrases = partial(getattr, self, "phrases") if file_names.PHRASES in self.attachments else None
        return Tokenizer(
            metadata.split, custom_tokenizer or (raise_missing_tokenizer if metadata.is_custom else None), phrases
        )

    def verify_arrays(self, *array_names: str) -> None:
        """Check stored matrices against their checksums. Each is read whole, and only the first time.

        Args:
            array_names: The file names of the matrices to check. Default: all.

        Raises:
            InputError: A matrix differs from what was written.
        """
        for name in array_names or list(self.unverified_arrays):
            if (matrix := self.unverified_arrays.get(name)) is None:
                continue
            if self.manifest.format_version > 1:
                is_intact = compute_array_checksum(matrix) == self.manifest.checksums.get(name)
            else:  # Format 1 has no checksums. Its W_in was drawn at random, so no row of that is zero.
                squared_norms = np.einsum("rd,rd->r", matrix, matrix)
                is_intact = np.isfinite(squared_norms).all() and (name != file_names.W_IN or squared_norms.all())
            if not is_intact:
                raise InputError(f"{Path(self.directory or '', name)} is damaged: it is not what the run wrote.")
            self.unverified_arrays.pop(name, None)
