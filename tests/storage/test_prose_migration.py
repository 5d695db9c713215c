"""A format 2 run keeps the prose rule that it was trained with."""

import shutil

from hogwild_w2v import load, resume, train
from tests.support.paths import STORED


def test_format_2_prose_run_keeps_its_tokenizer(tmp_path):
    run_path = shutil.copytree(STORED / "v2" / "unfinished-tree", tmp_path / "run")
    resume(run_path, corpus=run_path / "text.txt")
    (finished := load(STORED / "v2" / "finished-tree")).save(tmp_path / "copy")
    updated = [train([" ".join(finished.words)] * 5, init_from=path) for path in (run_path, tmp_path / "copy")]
    for vectors in (finished, load(run_path), load(tmp_path / "copy"), *updated):
        assert vectors.tokenize("C++ 3.5") == ["c++", "3", "5"]
