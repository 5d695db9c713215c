"""The files of a run directory."""

import sys
from pathlib import Path

OUTPUTS_DIRECTORY = Path("outputs")

MANIFEST = "manifest.json"
CONFIG = "config.yaml"
VOCABULARY = "vocab.json"
W_IN = "w_in.npy"
W_OUT = "w_out.npy"
W_NODES = "w_nodes.npy"
TREE = "tree.npy"
NGRAMS = "ngrams.npy"
BUCKETS = "buckets.npy"
METRICS = "metrics.csv"
SCORES = "scores.json"
STOPWORDS = "stopwords.json"
PHRASES = "phrases.json"
TRENDS = "trends.json"
WORD2VEC = "word2vec.json"
CHECKPOINT = "checkpoint.npz"
CORPUS_COPY_DIRECTORY = "kept-corpus"
LOCK = ".lock"
PENDING_RUN = ".pending-run"  # an unfinished run that will replace the directory's model
COMMITTED_RUN = ".committed-run"  # the current run's files that are yet to be moved to the directory itself

ARRAY_FILES = (W_IN, W_OUT, W_NODES, TREE, NGRAMS, BUCKETS)
# Files that a loaded run keeps as bytes, and parses on demand.
ATTACHMENTS = (CONFIG, METRICS, STOPWORDS, PHRASES, TRENDS, WORD2VEC)
MODEL_FILES = (VOCABULARY, *ARRAY_FILES, *ATTACHMENTS, SCORES)  # all that `load` reads besides the manifest
# The default outputs of `explore` and `plot`. They get the prefix when their model is replaced.
DERIVED_FILES = ("explorer.html", "map.png", "history.png")
OLD_MODEL_PREFIX = "old-model-"

# Windows cannot replace a mapped file, so vectors open in a notebook would block overwriting their run directory.
USE_MMAP = sys.platform != "win32"

METRIC_COLUMNS = ("seconds", "tokens", "epoch", "rate", "loss", "words_per_second")


def find_latest_generation(directory: Path) -> Path:
    """Return the subdirectory of the pending run in `directory`, or `directory` itself if there is none."""
    is_superseded = (directory / COMMITTED_RUN / MANIFEST).exists()
    return directory / PENDING_RUN if not is_superseded and (directory / PENDING_RUN / MANIFEST).exists() else directory
