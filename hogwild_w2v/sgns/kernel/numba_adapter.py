"""Every use of Numba outside its public API. tests/sgns/test_adapters.py checks these assumptions."""

from collections.abc import Callable
from typing import Any

from numba import njit, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr


def stage[Function: Callable[..., Any]](function: Function) -> Function:
    """Decorate `function` as a kernel stage: an `njit` function that only other compiled code can call.

    The returned dispatcher types all integer arguments as int64. Otherwise each literal would cause a compilation.
    """
    dispatcher = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, no_rewrites=True)(function)
    get_call_template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda argument_types, keywords: get_call_template(
        [types.int64 if isinstance(type_, types.Integer) else type_ for type_ in argument_types], keywords
    )
    return dispatcher


def register_field_types(struct_class: type) -> None:
    """Make Numba type the attributes of each instance of `struct_class` from its `fields` dictionary.

    The public `overload_attribute` would compile one function for each field.
    """

    @infer_getattr
    class FieldTemplate(AttributeTemplate):
        key = struct_class

        def generic_resolve(self, struct_type: Any, name: str) -> Any:
            return struct_type.fields.get(name)
