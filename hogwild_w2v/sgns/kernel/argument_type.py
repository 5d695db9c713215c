"""The Numba type of a kernel's arguments: a pointer to a struct whose fields are read as attributes."""

from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_getattr_generic, models, register_model

from hogwild_w2v.sgns.kernel.arguments import get_field_dtypes
from hogwild_w2v.sgns.kernel.machine_code import CONSTANT_PREFIX
from hogwild_w2v.sgns.kernel.numba_adapter import register_field_types

_INT = ir.IntType(64)
_NO_CONSTANT = _INT(-1)


class StructType(types.Opaque):
    """The type of a packed `declaration`. Array fields are raw pointers."""

    def __init__(self, declaration: type) -> None:
        super().__init__(declaration.__name__)
        self.fields = {
            name: types.int64 if dtype is None else types.CPointer(numba.from_dtype(dtype))
            for name, dtype in get_field_dtypes(declaration).items()
        }


register_model(StructType)(models.OpaqueModel)
register_field_types(StructType)


@lower_getattr_generic(StructType)
def _read_field(context: Any, builder: Any, struct_type: StructType, struct: Any, name: str) -> Any:
    field_pointer = builder.gep(struct, [_INT(8 * list(struct_type.fields).index(name))])
    field = builder.load(builder.bitcast(field_pointer, context.get_value_type(struct_type.fields[name]).as_pointer()))
    field.set_metadata("invariant.load", builder.module.add_metadata([]))  # LLVM need not reload it after stores.
    if field.type != _INT:
        return field
    constant = builder.load(_declare_constant(builder.module, name))
    return builder.select(builder.icmp_signed("==", constant, _NO_CONSTANT), field, constant)


def _declare_constant(module: Any, name: str) -> Any:
    """Return the weak symbol for the field `name`, which `machine_code.emit_object_code` may override."""
    if not (symbol := module.globals.get(CONSTANT_PREFIX + name)):
        symbol = ir.GlobalVariable(module, _INT, CONSTANT_PREFIX + name)
        symbol.linkage, symbol.global_constant, symbol.initializer = "weak", True, _NO_CONSTANT
    return symbol


@intrinsic
def call_kernel(_: Any, address: Any, struct: Any, first: Any, second: Any) -> Any:
    """Call the kernel at `address` with `struct` and the integers `first` and `second`; return its int64 result."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = ir.FunctionType(_INT, [value.type for value in values[1:]])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), values[1:])

    return types.int64(types.int64, struct, types.int64, types.int64), emit
