import pytest

from benchmarks.gensim_client import create_keyed_vectors
from tests.support.random_vectors import MATRIX, WORDS


@pytest.fixture(scope="module")
def gensim_vectors(gensim):
    return create_keyed_vectors(WORDS, MATRIX)
