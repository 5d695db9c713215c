import copy
import pickle

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hogwild_w2v import Config, HogwildError, train
from hogwild_w2v.config.requested_settings import collect_requested_settings, load_config
from hogwild_w2v.config.schema import ResolvedConfig, get_setting_fields, make_config, select_settings
from hogwild_w2v.config.yaml_file import dump_reproducible_yaml
from tests.support.paths import CONFIGS


def load_yaml_config(directory, text, **settings):
    (directory / "run.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(directory / "run.yaml", **settings)


def test_yaml_scalars_are_converted_by_field_type(tmp_path):
    text = (
        "\ufeffsubsample: 1e-5\r\ntokens: 5_000_000\r\nlr: .05\r\nworkers:\r\ncache: no\r\nprobes: [no, null, 007]\r\n"
    )
    expected = Config(subsample=1e-5, tokens=5_000_000, lr=0.05, cache=False, probes=("no", "null", "007"))
    assert load_yaml_config(tmp_path, text) == expected


@pytest.mark.parametrize("text, number", [("1.", 1), ("1.e-4", 1e-4), ("+0.1", 0.1), ("1E-3", 1e-3), (".5", 0.5)])
def test_python_number_syntax_is_accepted(tmp_path, text, number):
    assert load_yaml_config(tmp_path, f"subsample: {text}").subsample == number


def test_flags_override_yaml_which_overrides_defaults(tmp_path):
    config = load_yaml_config(tmp_path, "dim: 7\nepochs: 2", epochs="3", window=np.int64(4))
    assert (config.dim, config.epochs, config.window, config.neg) == (7, 3, 4, 5)


@pytest.mark.parametrize(
    "text, message",
    [
        ("epoch: 3", "'epoch'.*'epochs'"),
        ("vector_size: 3", "'vector_size'.*'dim'"),
        ("dim: 3\ndim: 4", "'dim' is repeated on line 2"),
        ("epochs: 0", "epochs"),
        ("neg: -1", "neg"),
        ("lr: .nan", "lr"),
        ("lr: nan", "lr"),
        ("dim: 2.5", "dim"),
        ("dim: 10001", "dim.*10000"),
        ("min_lr: 0.5\nlr: 0.1", "min_lr"),
        ("engine: cuda", "engine.*auto, numba, numpy"),
        ("encoding: klingon", "encoding"),
        ("- dim", "key: value"),
        ("dim: [", "run.yaml"),
        ("dim: !!python/object/apply:os.getpid []", "dim"),
    ],
)
def test_invalid_yaml_error_names_the_cause(tmp_path, text, message):
    with pytest.raises(HogwildError, match=message):
        load_yaml_config(tmp_path, text)


def test_config_is_validated_before_reading():
    with pytest.raises(HogwildError, match="window"):
        train("missing.txt", config=Config(window=0))


@given(
    probes=st.lists(st.text(max_size=5), max_size=3),
    lr=st.floats(1e-4, 10),
    subsample=st.none() | st.floats(0, 1),
    seed=st.integers(0, 2**63 - 1),
)
def test_saved_config_round_trips(tmp_path_factory, probes, lr, subsample, seed):
    config = make_config(probes=probes, lr=lr, subsample=subsample, seed=seed)
    assert load_yaml_config(tmp_path_factory.getbasetemp(), dump_reproducible_yaml(config)) == config


@pytest.mark.parametrize(
    "path", sorted(set(CONFIGS.glob("*.yaml")) - {CONFIGS / "scaling.yaml"}), ids=lambda path: path.name
)
@pytest.mark.slow
def test_shipped_configs_train(path, demo_text):
    vectors = train(demo_text, config=path, epochs=2, tokens=60_000, workers=1, dim=16, subsample=0.01)
    assert vectors.evaluate("demo")["accuracy"] > 0.3  # chance is under 0.01


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"walks": 3}, "--walks applies only with --graph"),
        ({"neg": 10, "objective": "hierarchical"}, "--neg does not apply with --objective hierarchical"),
        ({"noise_exponent": 0, "objective": "softmax"}, "--noise-exponent does not apply with --objective softmax"),
        ({"window": 3, "window_shape": "line"}, "--window does not apply"),
        ({"subsample_rule": "paper", "graph": True}, "--subsample-rule does not apply with --subsample 0"),
        ({"batch": 64}, "--batch does not apply with the numba engine"),
        ({"phrases": 1, "graph": True}, "--phrases does not apply with --graph"),
        ({"phrases": 1, "item": "a", "group": "b"}, "--phrases does not apply with --item"),
    ],
)
def test_inapplicable_setting_is_rejected_before_reading(settings, message):
    with pytest.raises(HogwildError, match=message):
        train("missing.txt", **settings)


def test_graph_requires_a_corpus():
    with pytest.raises(HogwildError, match="--graph needs a file"):
        train(graph=True)


def test_saved_config_may_contain_inapplicable_settings(tmp_path):
    edges = [(0, 1), (1, 2), (2, 0), (2, 3)]
    first = train(edges, graph=True, objective="hierarchical", engine="numpy", dim=4, epochs=1, out=tmp_path)
    assert load_config(tmp_path / "config.yaml").neg != Config().neg
    assert np.array_equal(train(edges, config=tmp_path / "config.yaml").w_in, first.w_in)


@pytest.mark.parametrize(("config", "expected"), [(Config(window=5, neg=5), (5, 5)), (Config(neg=5), (10, 5))])
def test_explicit_text_default_overrides_graph_default(tmp_path, config, expected):
    (tmp_path / "graph.edges").write_text("a b\nb c\nc a\n")
    vectors = train(tmp_path / "graph.edges", config=config, graph=True, epochs=1, engine="numpy", workers=1)
    assert tuple(int(vectors.run_metadata.parse_settings()[name]) for name in ("window", "neg")) == expected


def test_explicit_default_overrides_init_from():
    settings = {"epochs": 1, "engine": "numpy", "workers": 1}
    pretrained = train(["a b c"] * 9, architecture="cbow", max_vocab=2, **settings)
    vectors = train(
        ["a b c"] * 9, config=Config(architecture="skipgram", max_vocab=None), init_from=pretrained, **settings
    )
    assert (vectors.run_metadata.parse_settings()["architecture"], len(vectors)) == ("skipgram", 3)


@pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy, copy.replace, make_config, lambda config: pickle.loads(pickle.dumps(config))],
)
def test_copies_keep_explicit_settings(duplicate):
    config = Config(window=5, dim=8)
    assert duplicate(config) == config
    assert collect_requested_settings(duplicate(config)) == {"window": 5, "dim": 8}


def test_replaced_fields_are_explicit():
    assert collect_requested_settings(copy.replace(Config(window=5, neg=7), neg=5)) == {"window": 5, "neg": 5}
    assert collect_requested_settings(msgspec.structs.replace(Config(dim=8), neg=7)) == {"dim": 8, "neg": 7}


RESOLVED_SETTINGS = {"min_count": 0, "subsample": 0.0, "epochs": 2, "lr": 0.1, "workers": 1, "engine": "numpy"}


@pytest.mark.parametrize("name", RESOLVED_SETTINGS)
def test_resolved_config_rejects_an_unresolved_field(name):
    with pytest.raises(ValueError, match=f"resolved value for {name}"):
        ResolvedConfig.from_config(Config(), **RESOLVED_SETTINGS | {name: getattr(Config(), name)})


def test_resolved_config_is_frozen_and_copies_keep_its_type():
    config = ResolvedConfig.from_config(Config(dim=8), **RESOLVED_SETTINGS)
    assert msgspec.structs.asdict(config) == msgspec.structs.asdict(Config(dim=8, **RESOLVED_SETTINGS))
    for duplicate in (copy.replace(config), pickle.loads(pickle.dumps(config))):
        assert type(duplicate) is ResolvedConfig and duplicate == config
    with pytest.raises(AttributeError):
        config.epochs = 3


def test_properties_refer_only_to_declared_settings():
    fields = get_setting_fields()
    for field in fields.values():
        assert {field.properties.requires, *field.properties.invalidated_by} <= {None, *fields}, field.name


@pytest.mark.parametrize(
    "file_kind, expected",
    [
        ("text", ""),
        (
            "table",
            "item group order time half_life trend text min_count delimiter header quoting date_order legacy_tables",
        ),
        (
            "graph",
            "graph source target weight bipartite comments legacy_edges adjacency directed walks walk_length p q seed "
            "delimiter header quoting",
        ),
    ],
)
def test_cache_key_covers_the_settings_that_affect_encoding(file_kind, expected):
    selected = select_settings(Config(), lambda setting: file_kind in setting.cache_key_for)
    assert set(selected) == {"tokens", "split", "encoding", "encoding_errors", *expected.split()}
