"""Analogy questions and rated word pairs, by name or from a file."""

import csv
import math
import os
import reprlib
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from hogwild_w2v.corpus import demo_corpus
from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import ProgressCallback, ignore_progress
from hogwild_w2v.system.downloads import DownloadSpec, fetch_download
from hogwild_w2v.system.filesystem import iter_decompressed_streams, translate_read_errors

MAX_BYTES = 200_000_000
_MAX_TITLE_LINES = 5
_GITHUB = "https://raw.githubusercontent.com"
_GENSIM_DATA = f"{_GITHUB}/piskvorky/gensim/37f90ec121eb7cd401448a947e80953e0c53ccdc/gensim/test/test_data"


def _make_download_spec(base_url: str, name: str, sha256: str) -> DownloadSpec:
    hint = "Give the path of a local copy in place of the name, or set HOGWILD_W2V_MIRROR."
    return DownloadSpec(name, sha256, (f"{base_url}/{name}",), hint)


NAMED_EVALUATION_SETS = {
    "google": _make_download_spec(  # Mikolov et al. 2013
        f"{_GITHUB}/tmikolov/word2vec/20c129af10659f7c50e86e3be406df663beff438",
        "questions-words.txt",
        "8c29b3332afc46f3fb8be04cb5297bf96f39aa7131272dff57869b4485b22a36",
    ),
    "wordsim353": _make_download_spec(  # Finkelstein et al. 2002
        _GENSIM_DATA, "wordsim353.tsv", "f92a022fc2537793a15bc3a8c162ebcd74990e033a228bb6388cb71e4c0b1e1d"
    ),
    "simlex999": _make_download_spec(  # Hill, Reichart and Korhonen 2014
        _GENSIM_DATA, "simlex999.txt", "d5e0501971478a511430ee880bd0121e94ac701ba86d90544d83e6d2ba3db05d"
    ),
}
_SET_NAMES = f"{', '.join(NAMED_EVALUATION_SETS)} and demo"


@dataclass(frozen=True)
class AnalogySet:
    """Analogy questions, by section name."""

    name: str
    sections: dict[str, list[tuple[str, ...]]]  # (a, b, c, answer)


@dataclass(frozen=True)
class WordPairSet:
    """Word pairs with similarity ratings."""

    name: str
    pairs: list[tuple[str, str, float]]


EvaluationSet = AnalogySet | WordPairSet
_Rows = list[tuple[int, list[str]]]  # line numbers and fields


def load_evaluation_set(
    source: str | os.PathLike[str] | EvaluationSet,
    progress_callback: ProgressCallback = ignore_progress,
    mirror: str | None = None,
) -> EvaluationSet:
    """Load analogies or word pairs. The content determines which.

    Args:
        source: The name of a standard set, a path, or a loaded set, which is returned unchanged.
        progress_callback: Receives the progress of a download.
        mirror: An alternative location for the download.

    Raises:
        InputError: `source` does not exist or is malformed.
    """
    if isinstance(source, EvaluationSet):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"source must be a file's path or one of {_SET_NAMES}, not {reprlib.repr(source)}.")
    if source == "demo":
        return AnalogySet("demo", demo_corpus.build_analogy_questions())
    if isinstance(source, str) and source in NAMED_EVALUATION_SETS:
        name, path = source, fetch_download(NAMED_EVALUATION_SETS[source], progress_callback, mirror)
    else:
        path = Path(os.path.expanduser(os.fsdecode(source)))  # noqa: PTH111 - Path's raises for an unknown ~user
        name = path.name
        if not os.path.exists(path):  # noqa: PTH110 - Path's raises for a name that is too long
            raise InputError(f"{source} is neither a file nor one of {_SET_NAMES}.")
    rows = _read_rows(path)
    has_sections = any(fields[0].startswith(":") for _, fields in rows)
    if has_sections or not any(_parse_rating(fields) is not None for _, fields in rows[: _MAX_TITLE_LINES + 1]):
        return AnalogySet(name, _parse_analogy_sections(rows, path))
    return WordPairSet(name, _parse_word_pairs(rows, path))


def _read_rows(path: Path) -> _Rows:
    with translate_read_errors(path), path.open("rb") as file:
        content = b"\n".join(stream.read(MAX_BYTES + 1) for _, stream in iter_decompressed_streams(file, str(path)))
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is past the limit of {MAX_BYTES:,} bytes for an evaluation set.")
    try:
        lines = [line.decode("utf-8-sig").strip(" ") for line in content.splitlines()]
        numbered_lines = [
            (number, line) for number, line in enumerate(lines, 1) if line and not line.lstrip('"').startswith("#")
        ]
        rows = [(number, _split_fields(line)) for number, line in numbered_lines]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from None
    rows = [(number, fields) for number, fields in rows if any(fields)]
    if rows and not rows[0][1][0]:  # a nameless first column: a data frame's index, or an empty one
        rows = [(number, fields[1:]) for number, fields in rows]
    return [(number, nonempty_fields) for number, fields in rows if (nonempty_fields := list(filter(None, fields)))]


def _split_fields(line: str) -> list[str]:
    for delimiter in "\t;,|":
        if line.count(delimiter) >= 2:
            return [field.strip() for field in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    return line.split()


def _parse_rating(fields: list[str]) -> float | None:
    """Return the first number after the two words: the original SimLex-999 has a part-of-speech column before it."""
    for field in fields[2:]:
        try:
            number = float(unicodedata.normalize("NFKC", field).replace(",", ".").replace("−", "-"))
        except ValueError:
            continue
        if math.isfinite(number):
            return number
    return None


def _parse_word_pairs(rows: _Rows, path: Path) -> list[tuple[str, str, float]]:
    # WordSim-353's own header goes on to number its raters, so a header is detected by the rating's column alone.
    last_fields = rows[-1][1]
    rating_end = next(
        (end for end in range(3, len(last_fields) + 1) if _parse_rating(last_fields[:end]) is not None), 3
    )
    pairs: list[tuple[str, str, float]] = []
    is_after_header = False
    for number, fields in rows:
        if (rating := _parse_rating(fields[:rating_end])) is not None:
            pairs.append((fields[0], fields[1], rating))
        elif is_after_header:
            raise InputError(f"Line {number} of {path} should hold two words and a rating, not {fields!r:.200}.")
        is_after_header = is_after_header or bool(pairs) or len(fields) == max(len(last_fields), 3)
    return pairs


def _parse_analogy_sections(rows: _Rows, path: Path) -> dict[str, list[tuple[str, ...]]]:
    first_section = next((index for index, (_, fields) in enumerate(rows) if fields[0].startswith(":")), 0)
    sections: dict[str, list[tuple[str, ...]]] = {}
    section = "questions"
    for index, (number, fields) in enumerate(rows):
        if fields[0].startswith(":"):
            section = " ".join(fields).lstrip(": ")
        elif len(fields) == 4:
            sections.setdefault(section, []).append(tuple(fields))
        elif index >= first_section:
            raise InputError(
                f"Line {number} of {path} should hold four words, or two words and a rating, not {fields!r:.200}."
            )
    if not sections:
        raise InputError(f"{path} holds no analogy questions or rated word pairs.")
    return sections
