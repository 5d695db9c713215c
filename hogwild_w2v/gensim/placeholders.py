"""gensim's other names. Libraries import them beside the word vector classes, so only their use is an error."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any, NoReturn

from hogwild_w2v.errors import UnsupportedFeatureError

# By module path, parents first. A name with a leading + is also an attribute of the parent module.
UNSUPPORTED_NAMES = {
    "corpora": "MmCorpus TextCorpus HashDictionary",
    "corpora.dictionary": "+Dictionary",
    "corpora.wikicorpus": "+WikiCorpus",
    "downloader": "info load",
    "interfaces": "CorpusABC SimilarityABC TransformationABC",
    "matutils": "Dense2Corpus Sparse2Corpus corpus2csc corpus2dense cossim hellinger sparse2full",
    "models": "AuthorTopicModel EnsembleLda LdaSeqModel LogEntropyModel OkapiBM25Model RpModel TranslationMatrix",
    "models.callbacks": "Callback CoherenceMetric ConvergenceMetric DiffMetric PerplexityMetric",
    "models.coherencemodel": "+CoherenceModel",
    "models.doc2vec": "+Doc2Vec TaggedDocument TaggedLineDocument",
    "models.hdpmodel": "+HdpModel",
    "models.ldamodel": "+LdaModel",
    "models.ldamulticore": "+LdaMulticore",
    "models.lsimodel": "+LsiModel",
    "models.nmf": "+Nmf",
    "models.poincare": "PoincareKeyedVectors PoincareModel PoincareRelations",
    "models.tfidfmodel": "+TfidfModel",
    "models.word2vec": "BrownCorpus",
    "parsing": "",
    "parsing.porter": "+PorterStemmer",
    "parsing.preprocessing": "STOPWORDS +preprocess_documents +preprocess_string +remove_stopwords +stem_text "
    "+strip_multiple_whitespaces +strip_non_alphanum +strip_numeric +strip_punctuation +strip_short +strip_tags",
    "scripts": "",
    "scripts.glove2word2vec": "glove2word2vec",
    "similarities": "SparseTermSimilarityMatrix WordEmbeddingSimilarityIndex",
    "similarities.annoy": "AnnoyIndexer",
    "similarities.docsim": "+MatrixSimilarity +Similarity +SoftCosineSimilarity +SparseMatrixSimilarity +WmdSimilarity",
    "test": "",
    "test.utils": "common_corpus common_dictionary common_texts datapath get_tmpfile temporary_file",
    "utils": "SaveLoad",
}


def _raise_unsupported(placeholder: type, *_arguments: Any, **_keywords: Any) -> NoReturn:
    name = getattr(placeholder, "_gensim_name", placeholder.__name__)
    raise UnsupportedFeatureError(f"{name} is not supported: hogwild_w2v.gensim has only word vectors and phrases.")


class _Placeholder(type):
    """A class can be subclassed and used in annotations at import time. Calling, iterating or loading it raises."""

    __call__ = __iter__ = __contains__ = __getitem__ = load = union = _raise_unsupported


def install_placeholders(package: ModuleType) -> None:
    """Add `UNSUPPORTED_NAMES` to `package`, and create the modules that it lacks."""
    for path, names in UNSUPPORTED_NAMES.items():
        module_name = f"{package.__name__}.{path}"
        parent_name, _, attribute = module_name.rpartition(".")
        if module_name not in sys.modules:
            sys.modules[module_name] = module_from_spec(ModuleSpec(module_name, None, is_package=True))
            setattr(sys.modules[parent_name], attribute, sys.modules[module_name])
        for entry in names.split():
            name = entry.removeprefix("+")
            placeholder = _Placeholder(name, (), {"_gensim_name": f"gensim.{path}.{name}"})
            setattr(sys.modules[module_name], name, placeholder)
            if entry != name:
                setattr(sys.modules[parent_name], name, placeholder)
