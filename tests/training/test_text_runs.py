"""Phrases and custom tokenizers in training, resumption, loading and queries."""

import json
import pickle

import numpy as np
import pytest

from hogwild_w2v import HogwildError, load, resume, train
from hogwild_w2v.storage.migrations import migrate_settings
from tests.support.runs import (
    are_models_equal,
    create_unfinished_run,
)

SETTINGS = {"dim": 8, "epochs": 2, "workers": 1, "engine": "numpy"}


def generate_prose(name="New York Times,", seed=0):
    words = np.random.default_rng(seed).integers(300, size=(3000, 10)).astype(str).tolist()
    return [" ".join([*line[:5], *[name] * (row % 100 == 0), *line[5:]]) for row, line in enumerate(words)]


def split_at_pipes(line):
    return line.lower().split("|")


def test_phrases_apply_to_queries_and_the_phrases_command(tmp_path, cli):
    result = train(generate_prose(), split="prose", phrases=2, out=tmp_path / "run", **SETTINGS)
    for vectors in (result, load(tmp_path / "run"), pickle.loads(pickle.dumps(result))):
        assert vectors.tokenize("The New York Times! New\nYork") == ["the", "new_york_times", "new", "york"]
        assert vectors.most_similar("New York Times") == vectors.most_similar("new_york_times")
    phrase_rows = json.loads(cli("phrases", "run", "--json", "--topn", 1).stdout)
    assert [(row["pass"], row["count"]) for row in phrase_rows] == [(1, 30), (2, 30)]
    assert phrase_rows[1]["words"] == ["new_york", "times"]
    (tmp_path / "run" / "phrases.json").write_text("[")
    assert "phrases.json is damaged" in cli("similar", "run", "New York", fails=True).stderr


def test_a_phrase_without_a_vector_is_queried_by_its_words():
    vectors = train(generate_prose() + ["york 1", "times 2"] * 5, split="prose", phrases=1, **SETTINGS)
    assert vectors.tokenize("York Times") == ["york_times"] and "york_times" not in vectors
    assert vectors.most_similar("York Times") == vectors.most_similar(["york", "times"])


def test_init_from_keeps_the_pretrained_phrases():
    pretrained = train(generate_prose("New York"), split="prose", phrases=1, **SETTINGS)
    updated = train([*generate_prose("Los Angeles", 1), "in New York"], init_from=pretrained, **SETTINGS)
    assert updated.tokenize("New York, Los Angeles") == ["new_york", "los_angeles"]
    assert updated.counts[updated.get_index("new_york")] == 31
    without_detection = train(generate_prose("Los Angeles", 1), init_from=pretrained, phrases=0, **SETTINGS)
    assert without_detection.tokenize("New York, Los Angeles") == ["new_york", "los", "angeles"]


@pytest.mark.parametrize("kind", ["file", "generator", "tokenizer"])
@pytest.mark.slow
def test_resuming_with_phrases_is_exact(tmp_path, kind):
    (path := tmp_path / "text.txt").write_text("\n".join(generate_prose()))
    settings = SETTINGS | {"phrases": 2, "epochs": 20} | ({"tokenizer": str.split} if kind == "tokenizer" else {})
    expected = train(path, **settings)
    create_unfinished_run(iter(generate_prose()) if kind == "generator" else path, tmp_path / "run", **settings)
    resumed = resume(tmp_path / "run")
    assert are_models_equal(resumed, expected) and "New_York_Times," in resumed
    assert resumed.run_metadata.phrases == expected.run_metadata.phrases
    assert resumed.manifest["tokenizer"]["own"] == (kind == "tokenizer")


def test_custom_tokenizer_is_recorded_but_not_stored(tmp_path):
    lines = [line.replace(" ", "|") for line in generate_prose("Oslo")]
    result = train(lines, tokenizer=split_at_pipes, out=tmp_path, **SETTINGS)
    assert result.tokenize("OSLO|1") == load(tmp_path, tokenizer=split_at_pipes).tokenize("OSLO|1") == ["oslo", "1"]
    without_tokenizer = load(tmp_path)
    assert without_tokenizer.most_similar("oslo") == result.most_similar("Oslo")
    assert train(lines, init_from=result, **SETTINGS).words == result.words
    for invalid_call in (
        lambda: without_tokenizer.tokenize("oslo|1"),
        lambda: train(lines, init_from=tmp_path),
        lambda: train(lines, tokenizer="jieba"),
        lambda: train(lines, tokenizer=split_at_pipes, split="prose"),
        lambda: train([["a", "b"]], tokenizer=split_at_pipes),
    ):
        with pytest.raises(HogwildError, match="tokenizer"):
            invalid_call()


def test_a_run_of_format_1_still_reads_tag_lines_as_words():
    lines = ['<doc id="1" title="A">', "a b", "</doc>"]
    assert train(lines, min_count=1, **SETTINGS).words == ["a", "b"]
    for split in (None, "prose"):
        assert len(train(lines, min_count=1, **migrate_settings({"split": split}, 1), **SETTINGS)) > 2
