"""The `similar`, `analogy` and `neighbours` commands."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

import hogwild_w2v
from hogwild_w2v.cli.name_options import add_name_options, print_ranking
from hogwild_w2v.cli.options import JsonOption, OverwriteOption, VectorsArgument, add_loading_options
from hogwild_w2v.cli.terminal import print_message
from hogwild_w2v.errors import InputError
from hogwild_w2v.storage.output_paths import prepare_output_file
from hogwild_w2v.text.node_sides import Side
from hogwild_w2v.vectors import Embeddings
from hogwild_w2v.vectors.display_names import NameTable
from hogwild_w2v.vectors.similarity import iter_neighbor_rankings
from hogwild_w2v.vectors.validation import validate_bulk_topn

log = logging.getLogger(__name__)

TopNOption = Annotated[int, typer.Option("--topn", "-n", min=1, help="How many words to show.")]
RestrictVocabOption = Annotated[int | None, typer.Option(min=1, help="Look among the N most frequent words only.")]
SideOption = Annotated[Side | None, typer.Option(help="Look among one side of a bipartite graph only.")]
CosmulOption = Annotated[bool, typer.Option("--cosmul", help="Rank by 3CosMul.")]


def _warn_about_unknown_words(vectors: Embeddings, texts: list[str]) -> None:
    """Warn about out-of-vocabulary tokens in `texts`. A subword model gives them vectors, which would hide a typo."""
    if vectors.subwords:
        tokens = [token for text in texts if text not in vectors for token in vectors.tokenize(text)]
        if unknown := [repr(token) for token in tokens if token not in vectors]:
            log.warning(f"Not in the vocabulary, so known by spelling alone: {', '.join(unknown)}.")


@add_loading_options
@add_name_options
def run_similar(
    path: VectorsArgument,
    name_table: NameTable,
    words: Annotated[list[str], typer.Argument(metavar="WORD", help="Several words are averaged.")],
    negative: Annotated[list[str] | None, typer.Option(metavar="WORD", help="A word to subtract. Repeatable.")] = None,
    topn: TopNOption = 10,
    restrict_vocab: RestrictVocabOption = None,
    cosmul: CosmulOption = False,
    side: SideOption = None,
    contexts: Annotated[
        bool, typer.Option("--contexts", help="Rank by the model's own score for context words.")
    ] = False,
    as_json: JsonOption = False,
    **load_options: Any,
) -> None:
    """Show a word's nearest neighbours."""
    if contexts and (negative or cosmul or side):
        raise InputError("--contexts takes none of --negative, --cosmul and --side.")
    vectors = hogwild_w2v.load(path, **load_options)
    with name_table.open_names(vectors, [*words, *(negative or [])]) as names:
        positive_keys, negative_keys = (list(map(names.resolve_known_key, texts)) for texts in (words, negative or []))
        query = " - ".join(
            [" + ".join(map(names.resolve_display_name, words)), *map(names.resolve_display_name, negative or [])]
        )
        if contexts:
            ranking = vectors.predict_output_word(positive_keys, topn, restrict_vocab=restrict_vocab)
            print_ranking(f"Contexts of {query}", "word", "score", ranking, names, as_json)
        else:
            ranking = vectors.most_similar(
                positive_keys, negative_keys, topn, restrict_vocab=restrict_vocab, cosmul=cosmul, side=side
            )
            print_ranking(f"Nearest to {query}", "word", "score" if cosmul else "cosine", ranking, names, as_json)
    _warn_about_unknown_words(vectors, [*positive_keys, *negative_keys])


@add_loading_options
@add_name_options
def run_analogy(
    path: VectorsArgument,
    name_table: NameTable,
    a: str,
    b: str,
    c: str,
    topn: TopNOption = 10,
    restrict_vocab: RestrictVocabOption = None,
    cosmul: CosmulOption = False,
    as_json: JsonOption = False,
    **load_options: Any,
) -> None:
    """A is to B as C is to what?"""
    vectors = hogwild_w2v.load(path, **load_options)
    with name_table.open_names(vectors, [a, b, c]) as names:
        key_a, key_b, key_c = map(names.resolve_known_key, (a, b, c))
        ranking = vectors.analogy(key_a, key_b, key_c, topn, restrict_vocab=restrict_vocab, cosmul=cosmul)
        title = "{} : {} :: {} : ?".format(*map(names.resolve_display_name, (a, b, c)))
        print_ranking(title, "word", "score" if cosmul else "cosine", ranking, names, as_json)
    _warn_about_unknown_words(vectors, [key_a, key_b, key_c])


@add_loading_options
def run_neighbours(
    path: VectorsArgument,
    out: Annotated[Path, typer.Option(help="The .csv or .parquet file to write.")],
    topn: Annotated[int, typer.Option("--topn", "-n", min=1, help="The length of a list.")] = 10,
    restrict_vocab: RestrictVocabOption = None,
    side: SideOption = None,
    overwrite: OverwriteOption = False,
    **load_options: Any,
) -> None:
    """Write every word's nearest neighbours."""
    from hogwild_w2v.vectors.formats.ranking_files import validate_rankings_path, write_rankings

    validate_rankings_path(out := out.expanduser())
    prepare_output_file(out, overwrite, [path])
    vectors = hogwild_w2v.load(path, **load_options)
    validate_bulk_topn(topn, min(restrict_vocab or len(vectors), len(vectors)))
    rankings = iter_neighbor_rankings(vectors, vectors.words, topn, restrict_vocab, side)
    list_count = write_rankings(out, "word", zip(vectors.words, rankings, strict=True), "neighbour", "cosine")
    print_message(f"Wrote {list_count:,} lists to {out}")
