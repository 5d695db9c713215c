"""Looks up an engine class by name."""

from hogwild_w2v.sgns.engine import Engine


def get_engine_class(name: str) -> type[Engine]:
    """Return the engine class for `name`, "numba" or "numpy". The import is lazy, so a worker loads only one."""
    if name == "numba":
        from hogwild_w2v.sgns.numba_engine import NumbaEngine

        return NumbaEngine
    from hogwild_w2v.sgns.numpy_engine import NumpyEngine

    return NumpyEngine
