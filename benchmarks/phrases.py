"""Finding and joining phrases, against gensim's `Phrases`: python -m benchmarks.phrases TEXT_FILE

Each starts from text that is split already: gensim from token lists, and hogwild-w2v from the encoded corpus.
"""

import json
import sys
import time
from pathlib import Path

import typer

from benchmarks.gensim_client import time_expression
from hogwild_w2v.config.schema import make_config
from hogwild_w2v.corpus.phrases.detection import open_phrase_corpus
from hogwild_w2v.progress import ignore_progress
from hogwild_w2v.readers.corpus_loader import open_corpus


def compare_with_gensim(path: Path) -> dict[str, float]:
    """Join the phrases of the text at `path` with both packages. Return the times and whether the tokens match."""
    config = make_config(corpus=path, split="whitespace", phrases=1, phrase_threshold=10, min_count=5, cache=False)
    with open_corpus(config, None, ignore_progress) as input_corpus:
        start_time = time.perf_counter()
        with open_phrase_corpus(input_corpus, config) as (corpus, phrases):
            seconds = time.perf_counter() - start_time
            joined_tokens = list(map(corpus.words.__getitem__, corpus.stream.token_ids.tolist()))

    with path.open(encoding="utf-8") as file:
        lines = [list(map(sys.intern, line.split())) for line in file]
    gensim_lines, gensim_seconds = time_expression(
        "list(map(gensim.models.Phrases(lines, min_count=5, threshold=10).__getitem__, lines))", lines=lines
    )
    return {
        "phrases": len(phrases.passes[0]),
        "same_tokens": joined_tokens == [token for line in gensim_lines for token in line],
        "seconds": round(seconds, 2),
        "gensim_seconds": round(gensim_seconds, 2),
        "speed_up": round(gensim_seconds / seconds, 1),
    }


def main(text: Path) -> None:
    """Compare phrase detection on TEXT with gensim's, and print the result as JSON."""
    print(json.dumps(compare_with_gensim(text), indent=2))


if __name__ == "__main__":
    typer.run(main)
