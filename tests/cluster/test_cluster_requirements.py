"""The inputs and packages that training on several machines requires."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

import hogwild_w2v
from hogwild_w2v import errors
from hogwild_w2v.errors import HogwildError, InputError


@pytest.mark.parametrize(
    "corpus, settings, message",
    [
        (["a b c"], {}, "in memory"),
        pytest.param("-", {}, "standard input", marks=pytest.mark.skipif(not find_spec("ray"), reason="needs Ray")),
        ("demo", {"tokenizer": str.split}, "tokenizer"),
        ("demo", {"phrases": 1}, "phrases"),
        ("demo", {"ray_address": "ray://somewhere:10001"}, "ray_address"),
        ("demo", {"machines": None, "ray_address": "auto"}, "only with --machines"),
    ],
)
def test_unsupported_cluster_input_is_named_in_the_error(corpus, settings, message):
    with pytest.raises(InputError, match=message):
        hogwild_w2v.train(corpus, **{"machines": 2} | settings)


def test_missing_ray_error_names_the_extra(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None if name == "ray" else True)
    with pytest.raises(HogwildError, match=r'pip install "\.\[cluster\]"'):
        hogwild_w2v.train("demo", machines=2)


@pytest.mark.slow
def test_one_machine_does_not_import_ray():
    code = "import sys, hogwild_w2v.cli as cli, hogwild_w2v as w; cli.build_app(); w.train('demo', machines=1, dim=8)"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'ray' not in sys.modules"], check=True)
