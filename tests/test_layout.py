"""Conventions of the source tree. `make lint` checks the import layers."""

from collections import Counter

from tests.support.paths import REPOSITORY


def test_module_file_names_are_unique():
    package = REPOSITORY / "hogwild_w2v"
    # The names under gensim/ are gensim's.
    name_counts = Counter(path.name for path in package.rglob("*.py") if not path.is_relative_to(package / "gensim"))
    assert {name for name, count in name_counts.items() if count > 1} == {"__init__.py"}
