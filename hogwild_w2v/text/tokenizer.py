"""Tokenization of a single text with the rules of the training corpus."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass

from hogwild_w2v.errors import InputError
from hogwild_w2v.text.markup import MARKUP_PRESERVING_SPLITS, strip_markup
from hogwild_w2v.text.phrase_table import PhraseTable
from hogwild_w2v.text.prose import PROSE_NORMALIZERS
from hogwild_w2v.text.splitting import BYTE_ORDER_MARK, DELIMITERS, iter_lines, parse_delimited_lines

type CustomTokenizer = Callable[[str], Iterable[str]]


@dataclass(frozen=True)
class Tokenizer:
    """A callable that returns the tokens of all lines of a text, as training would produce them."""

    split: str | None = None
    custom_tokenizer: CustomTokenizer | None = None  # overrides `split`
    # Loading is slow, so it is deferred until a line has two tokens.
    load_phrases: Callable[[], PhraseTable] | None = None

    def __call__(self, text: str) -> list[str]:
        lines = self._split_lines(text.replace(BYTE_ORDER_MARK, ""))
        return [
            token
            for line in lines
            for token in (self.load_phrases().join_tokens(line) if self.load_phrases and line[1:] else line)
        ]

    def tokenize_word(self, word: str) -> list[str]:
        """Return the tokens of the query `word`, or `[word]` if the run's custom tokenizer is unavailable."""
        return [word] if self.custom_tokenizer is raise_missing_tokenizer else self(word)

    def tokenize_query(self, text: str, vocabulary: Container[str]) -> list[str]:
        """Return the tokens of `text`, with each phrase missing from `vocabulary` split into its words."""
        tokens = self(text)
        if not self.load_phrases or all(token in vocabulary for token in tokens):
            return tokens
        return [word for token in tokens for word in self.load_phrases().split_unknown_phrase(token, vocabulary)]

    def _split_lines(self, text: str) -> Iterable[list[str]]:
        if self.custom_tokenizer:
            return tokenize_lines([text + "\n"], self.custom_tokenizer)
        if self.split in DELIMITERS:
            return parse_delimited_lines([("the text", text)], self.split)
        if self.split not in MARKUP_PRESERVING_SPLITS:
            text = "".join(strip_markup([text + "\n"]))
        if self.split in PROSE_NORMALIZERS:
            text = PROSE_NORMALIZERS[self.split](text)
        return map(str.split, iter_lines([text + "\n"]))


def validate_tokenizer(tokenizer: object) -> CustomTokenizer:
    """Return `tokenizer`, or raise InputError if it is not callable."""
    if not callable(tokenizer):
        raise InputError(
            f"tokenizer is a function from a line to its tokens, such as str.split, not {tokenizer!r:.60}. "
            "The built-in rules are selected with split."
        )
    return tokenizer


def tokenize_lines(texts: Iterable[str], tokenizer: CustomTokenizer) -> Iterator[list[str]]:
    """Yield `tokenizer`'s tokens for each line of `texts`, without the whitespace tokens that segmenters return."""
    for line in iter_lines(strip_markup(texts)):
        result = tokenizer(line) if line.strip() else []
        tokens = list(result) if isinstance(result, Iterable) and not isinstance(result, str) else None
        try:
            words: list[str] = list(filter(str.strip, tokens))  # type: ignore[arg-type]
        except TypeError:
            raise InputError(
                f"tokenizer must return a list of strings, but for {line[:40]!r} it returned {tokens or result!r:.80}."
            ) from None
        yield words


def raise_missing_tokenizer(text: str) -> list[str]:
    """Raise InputError for `text`. This is the placeholder for a stored run's custom tokenizer."""
    raise InputError(
        f"{text[:40]!r} cannot be split into words: this model was trained with a custom tokenizer, which is not "
        "stored. Pass words exactly as they are in the vocabulary, or in Python use load(path, tokenizer=...)."
    )
