"""Public signatures can be inspected, although annotations are deferred and some types are imported late."""

import inspect

import pytest

import hogwild_w2v


@pytest.mark.parametrize("name", [name for name in hogwild_w2v.__all__ if not name.startswith("_")])
def test_inspect_signature_resolves_public_annotations(name):
    value = getattr(hogwild_w2v, name)
    functions = dict(inspect.getmembers(value, inspect.isfunction)) if inspect.isclass(value) else {name: value}
    for function_name, function in functions.items():
        if function_name == "__init__" or not function_name.startswith("_"):
            assert isinstance(inspect.signature(function), inspect.Signature)
