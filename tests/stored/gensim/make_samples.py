"""Write the samples of this directory. Run it with gensim 3.8 and with gensim 4: `python make_samples.py`."""

import json
import os
import random
from pathlib import Path

import gensim
from gensim.models import FastText, Word2Vec
from gensim.models.phrases import Phraser, Phrases

IS_VERSION_3 = gensim.__version__.startswith("3")
CLAUSES = ["new york", "bank of england", "the café", "a cat sat", "the dog ran", "cats and dogs", "new dog", "a </s>"]
OUTPUT_DIRECTORY = Path(__file__).parent / gensim.__version__
OUTPUT_DIRECTORY.mkdir(exist_ok=True)
os.chdir(OUTPUT_DIRECTORY)  # gensim stores the path that it saves to.

generator = random.Random(0)
sentences = [" ".join(generator.choices(CLAUSES, k=4)).split() for _ in range(60)]
options = {"size": 4, "iter": 3} if IS_VERSION_3 else {"vector_size": 4, "epochs": 3}
options.update(min_count=1, workers=1, window=3, sample=0, seed=7)
expected = {}


def save_vectors(name, model, **save_options):
    wv = getattr(model, "wv", model)
    words = wv.index2word if IS_VERSION_3 else wv.index_to_key
    counts = [wv.vocab[word].count if IS_VERSION_3 else int(wv.get_vecattr(word, "count")) for word in words]
    expected[name] = {"words": words, "counts": counts, "vectors": [wv[word].tolist() for word in words]}
    if hasattr(wv, "vectors_ngrams"):
        expected[name]["unknown"] = wv["cafés"].tolist()
    weights = getattr(model, "trainables", model)
    for attribute in ("syn1", "syn1neg"):
        if hasattr(weights, attribute):
            expected[name][attribute] = getattr(weights, attribute).tolist()
    if getattr(model, "hs", 0):
        for key in ("code", "point"):
            paths = [getattr(wv.vocab[word], key) if IS_VERSION_3 else wv.get_vecattr(word, key) for word in words]
            expected[name][key] = [path.tolist() for path in paths]
    model.save(name, **save_options)


def save_phrases(name, model):
    expected[name] = {"input": sentences[:5], "output": [model[sentence] for sentence in sentences[:5]]}
    model.save(name)


word2vec = Word2Vec(sentences, sg=1, **options)
save_vectors("word2vec.model", word2vec)
save_vectors("separate.model", word2vec, sep_limit=8)
save_vectors("separate.model.gz", word2vec, sep_limit=8)
save_vectors("vectors.kv.bz2", word2vec.wv)
save_vectors("tree.model", Word2Vec(sentences, hs=1, negative=0, **options))
save_vectors("dual.model", Word2Vec(sentences, hs=1, **options))
fasttext = FastText(sentences, bucket=50, **options)
save_vectors("fasttext.model", fasttext)
save_vectors("fasttext.kv", fasttext.wv)
connectors = {"common_terms" if IS_VERSION_3 else "connector_words": frozenset(["of", "and"])}
phrases = Phrases(sentences, min_count=2, threshold=0.6, scoring="npmi", **connectors)
save_phrases("phrases.model", phrases)
save_phrases("frozen-phrases.model", Phraser(phrases))
Path("expected.json").write_text(json.dumps(expected, separators=(",", ":")))
