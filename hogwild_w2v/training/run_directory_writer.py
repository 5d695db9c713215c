"""Updates to a run directory during training. At every moment the directory is resumable or finished."""

import shutil
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hogwild_w2v.corpus.corpus_store import CORPUS_FILES, Corpus
from hogwild_w2v.corpus.vocabulary import Vocabulary
from hogwild_w2v.hogwild.shared_model import SharedModel
from hogwild_w2v.progress import ProgressCallback
from hogwild_w2v.sgns.model import validate_norms
from hogwild_w2v.storage import file_names, run_reader, run_writer
from hogwild_w2v.storage.checkpoint import CheckpointState, write_checkpoint
from hogwild_w2v.storage.run_metadata import RunMetadata
from hogwild_w2v.storage.snapshot import open_snapshot
from hogwild_w2v.storage.transaction import LockedDirectory


@dataclass
class RunDirectoryWriter:
    """Writes the current contents of `metadata`, `state` and `shared` to `directory`."""

    directory: LockedDirectory
    metadata: RunMetadata
    vocabulary: Vocabulary
    state: CheckpointState
    shared: SharedModel

    def write_unfinished_run(self, corpus: Corpus, *, is_new: bool, with_checkpoint: bool) -> None:
        """Write the unfinished run, so that it can be resumed.

        Args:
            corpus: The corpus as it was read. A new run keeps a copy if it has no source files.
            is_new: False if the run is being resumed, in which case its files are updated in place.
            with_checkpoint: Whether to write a checkpoint too.
        """
        contents = run_writer.begin_generation(self.metadata, self._vocabulary_json)
        run_writer.stage_files(self.directory, contents | run_writer.encode_manifest(self.metadata.manifest))
        if is_new:
            if not corpus.source_digests:
                self._stage_corpus(corpus)
            if with_checkpoint:
                self._stage_checkpoint()
            run_writer.commit_unfinished(self.directory)
        else:
            self.directory.update_files()
            if with_checkpoint:
                self.write_checkpoint()

    def write_checkpoint(self) -> None:
        """Replace the checkpoint atomically. Raise DivergenceError instead if the model has diverged."""
        self._stage_checkpoint()
        self.directory.update_files()

    def write_finished_run(self, progress_callback: ProgressCallback) -> dict[str, np.ndarray]:
        """Commit the model, with progress to `progress_callback`. Return its memory-mapped arrays by file name."""
        contents = run_writer.begin_generation(self.metadata, self._vocabulary_json)
        run_writer.commit_model(
            self.directory, self.metadata.manifest, contents, self.shared.get_output_arrays(), progress_callback
        )
        with open_snapshot(self.directory.pinned_path, file_names.ARRAY_FILES) as snapshot:
            return run_reader.parse_arrays(snapshot, self.metadata.manifest)

    @cached_property
    def _vocabulary_json(self) -> bytes:
        return run_writer.encode_vocabulary(self.vocabulary.words, self.vocabulary.counts)

    def _stage_checkpoint(self) -> None:
        validate_norms(self.shared.model.weights)  # A diverged model must not replace a valid checkpoint.
        with self.directory.stage_file(file_names.CHECKPOINT) as file:
            write_checkpoint(file, self.state, self.shared.get_model_arrays(), self.vocabulary, self.shared.setup)

    def _stage_corpus(self, corpus: Corpus) -> None:
        for name in CORPUS_FILES:
            with (
                self.directory.stage_file(f"{file_names.CORPUS_COPY_DIRECTORY}/{name}") as copy,
                (corpus.directory / name).open("rb") as source,
            ):
                shutil.copyfileobj(source, copy)
