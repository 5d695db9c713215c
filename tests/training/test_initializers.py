"""The corpus of an `init_from` run must format its item ids as the pretrained model does."""

import numpy as np
import pytest

from hogwild_w2v import Embeddings, HogwildError, train

SETTINGS = {"item": "item", "group": "user", "min_count": 1, "epochs": 1, "engine": "numpy", "workers": 1}


def train_update(directory, model_items, table_items):
    model = Embeddings(model_items, np.eye(len(model_items), 4, dtype=np.float32))
    rows = [f"u{user},{item}\n" for user in range(5) for item in table_items]
    (directory / "events.csv").write_text("".join(["user,item\n", *rows]))
    return train(directory / "events.csv", init_from=model, out=directory / "run", **SETTINGS)


@pytest.mark.parametrize(
    ("model_items", "table_items", "message"),
    [
        (["1", "296"], ["296.0", "5.0"], r"none of its 2 items.*corpus has '296\.0'.*model has '296'"),
        (["1.0", "296.0"], ["296", "5"], r"corpus has '296'.*model has '296\.0'"),
        (["1", "296", "POST"], ["296.0", "1.0", "POST"], r"only 1 of its 3 items.*'1\.0'.*'1'"),
        (["sku-1", "sku-2"], ["SKU1", "SKU2"], "corpus has 'SKU1'.*model has 'sku-1'"),
        ([296, 297], ["296", "297"], "model has 296, and the corpus has '296'"),
    ],
)
def test_update_with_other_id_formats_is_rejected(tmp_path, model_items, table_items, message):
    with pytest.raises(HogwildError, match=message):
        train_update(tmp_path, model_items, table_items)
    assert not (tmp_path / "run" / "manifest.json").exists()


def test_update_with_one_shared_item_adds_the_others(tmp_path):
    assert set(train_update(tmp_path, ["1", "2"], ["1", "2.0", "7", "8"]).words) == {"1", "2", "2.0", "7", "8"}
