"""Parsing a pickle of protocol 2 to 5 as inert data. No name in it is imported, and nothing is called.

A restricted `pickle.Unpickler` is not enough: a few bytes make it allocate gigabytes for its memo, or overflow the C
stack while it hashes a nested tuple.
"""

import math
import pickle
import re
from collections.abc import Container
from dataclasses import dataclass
from struct import Struct
from typing import IO, Any

import numpy as np

_OPCODE_COST = 64  # bytes: about the size of the object or memo entry that an opcode creates
_READ_BLOCK_BYTES = 1 << 20
_MAX_INTEGER_KEY = 2**64  # Larger integers can be chosen so that all their hashes collide.

_UINT8, _UINT16, _UINT32, _UINT64, _INT32, _FLOAT64 = map(Struct, ("B", "<H", "<I", "<Q", "<i", ">d"))
# For each opcode: its action, and the layout of its argument or else an implied argument.
_OPCODES: dict[bytes, tuple[str, Any]] = {
    pickle.MEMOIZE: ("put", None), pickle.BINPUT: ("put", _UINT8), pickle.LONG_BINPUT: ("put", _UINT32),
    pickle.BINGET: ("get", _UINT8), pickle.LONG_BINGET: ("get", _UINT32),
    pickle.BININT1: ("push", _UINT8), pickle.BININT2: ("push", _UINT16), pickle.BININT: ("push", _INT32),
    pickle.BINFLOAT: ("push", _FLOAT64), pickle.LONG1: ("integer", _UINT8),
    pickle.NONE: ("push", None), pickle.NEWTRUE: ("push", True), pickle.NEWFALSE: ("push", False),
    pickle.SHORT_BINUNICODE: ("text", _UINT8), pickle.BINUNICODE: ("text", _UINT32),
    pickle.BINUNICODE8: ("text", _UINT64),
    pickle.SHORT_BINSTRING: ("latin1", _UINT8), pickle.BINSTRING: ("latin1", _UINT32),  # Python 2's `str`
    pickle.SHORT_BINBYTES: ("bytes", _UINT8), pickle.BINBYTES: ("bytes", _UINT32),
    pickle.BINBYTES8: ("bytes", _UINT64), pickle.BYTEARRAY8: ("bytes", _UINT64),
    pickle.EMPTY_TUPLE: ("push", ()), pickle.TUPLE1: ("tuple", 1), pickle.TUPLE2: ("tuple", 2),
    pickle.TUPLE3: ("tuple", 3), pickle.TUPLE: ("tuple", None), pickle.FROZENSET: ("tuple", None),
    pickle.EMPTY_LIST: ("new", list), pickle.APPEND: ("extend", 1), pickle.APPENDS: ("extend", None),
    pickle.EMPTY_SET: ("new", list), pickle.ADDITEMS: ("extend", None),
    pickle.EMPTY_DICT: ("new", dict), pickle.SETITEM: ("update", 2), pickle.SETITEMS: ("update", None),
    pickle.GLOBAL: ("global", None), pickle.STACK_GLOBAL: ("stack_global", None),
    pickle.REDUCE: ("construct", None), pickle.NEWOBJ: ("construct", None), pickle.BUILD: ("build", None),
    pickle.PROTO: ("skip", _UINT8), pickle.FRAME: ("skip", _UINT64),
    pickle.MARK: ("mark", None), pickle.STOP: ("stop", None),
}  # fmt: skip

_STANDARD_NAMES = {
    "_codecs.encode": "bytes",  # Protocol 2 has no opcode for bytes.
    "collections.defaultdict": "dict",
    **{
        f"{module}.{name}": kind
        for module in ("builtins", "__builtin__")
        for name, kind in {"bytes": "bytes", "set": "set", "frozenset": "set", "int": "int", "long": "int"}.items()
    },
    **{f"numpy.{name}": name for name in ("dtype", "ndarray", "memmap")},
    **{
        f"numpy.{core}.{name}": kind
        for core in ("core", "_core")
        for name, kind in {
            "multiarray._reconstruct": "array",
            "multiarray.scalar": "scalar",
            "numeric._frombuffer": "buffer",
            "memmap.memmap": "memmap",
        }.items()
    },
}


@dataclass(frozen=True, slots=True)
class PickledName:
    """A reference to a class or function."""

    name: str


@dataclass(eq=False, repr=False, slots=True)
class PickledObject:
    """An object that was not constructed: the name of its class or factory, the arguments, and its state."""

    name: str
    arguments: tuple[Any, ...]
    state: Any = None


def parse_pickle(stream: IO[bytes], allowed_names: Container[str], max_bytes: int) -> Any:
    """Parse a pickle.

    Args:
        stream: The pickle.
        allowed_names: The qualified names that it may refer to, besides those of containers and NumPy arrays.
        max_bytes: The limit on the estimated size of the result.

    Returns:
        Numbers, strings, bytes, tuples, lists, dicts, `PickledName` and `PickledObject`. A set is a list or a tuple.

    Raises:
        ValueError: The pickle is truncated, exceeds `max_bytes`, or has an unlisted name or opcode.
        LookupError, TypeError: It is malformed.
    """
    return _PickleParser(stream, allowed_names, max_bytes).parse()


def decode_array(value: Any) -> np.ndarray:
    """Return the pickled numeric array `value` as a view of its bytes. Raise ValueError if it is none."""
    if isinstance(value, PickledObject) and _STANDARD_NAMES.get(value.name) == "buffer":
        content, dtype, shape, order = value.arguments[:4]
    else:
        _, shape, dtype, is_fortran_order, content = _get_array_state(value)
        order = "F" if is_fortran_order else "C"
    if not isinstance(shape, tuple) or len(shape) > 2 or not all(type(size) is int and size >= 0 for size in shape):
        raise ValueError("an array has an invalid shape")
    array = np.frombuffer(_decode_buffer(content), _decode_dtype(dtype, "[fiub][1248]"))
    if array.size != math.prod(shape):
        raise ValueError(f"an array of shape {shape} has {array.size:,} elements")
    return array.reshape(shape, order=order)


def get_object_array_items(value: Any) -> list[Any]:
    """Return the elements of the pickled array of objects `value`. Raise ValueError if it is none."""
    if not isinstance(items := _get_array_state(value)[-1], list):
        raise ValueError("an array of objects was expected")
    return items


def _get_array_state(value: Any) -> tuple[Any, ...]:
    if not (isinstance(value, PickledObject) and _STANDARD_NAMES.get(value.name) == "array"):
        raise ValueError(f"an array was expected, not {type(value).__name__}")
    return tuple(value.state)


def _decode_buffer(content: Any) -> bytes:
    if not isinstance(content, str | bytes | bytearray):
        raise ValueError(f"bytes were expected, not {type(content).__name__}")
    return content.encode("latin1") if isinstance(content, str) else content  # type: ignore[return-value]


def _decode_dtype(value: Any, code_pattern: str) -> np.dtype:
    if not (isinstance(value, PickledObject) and re.fullmatch(code_pattern, code := value.arguments[0])):
        raise ValueError("an array or scalar has an unsupported dtype")
    return np.dtype((">" if value.state[1] == ">" else "<") + code)


class _PickleParser:
    def __init__(self, stream: IO[bytes], allowed_names: Container[str], max_bytes: int) -> None:
        self._stream, self._allowed_names = stream, allowed_names
        self._max_bytes = self._remaining_bytes = max_bytes
        self._stack: list[Any] = []
        self._marks: list[int] = []

    def parse(self) -> Any:
        stack, read = self._stack, self._stream.read
        memo: dict[int, Any] = {}
        while True:
            if (opcode := read(1)) not in _OPCODES:
                raise ValueError(f"it has the unsupported opcode 0x{opcode.hex()}" if opcode else "it is truncated")
            action, argument = _OPCODES[opcode]
            if type(argument) is Struct:
                if len(encoded := read(argument.size)) < argument.size:
                    raise ValueError("it is truncated")
                (argument,) = argument.unpack(encoded)
            self._reserve_bytes(_OPCODE_COST)
            match action:  # The most frequent come first.
                case "put":
                    memo[len(memo) if argument is None else argument] = stack[-1]
                case "get":
                    stack.append(memo[argument])
                case "push":
                    stack.append(argument)
                case "text":
                    stack.append(self._read_bytes(argument).decode("utf-8", "surrogatepass"))
                case "mark":
                    self._marks.append(len(stack))
                case "tuple":
                    stack.append(tuple(self._pop_items(argument)))
                case "construct":
                    stack.append(self._construct_value(*self._pop_items(2)))
                case "build":
                    if not isinstance(stack[-2], PickledObject):
                        raise ValueError(f"it sets the state of a {type(stack[-2]).__name__}")
                    stack[-1].state = stack.pop()
                case "new":
                    stack.append(argument())
                case "update":
                    items = self._pop_items(argument)
                    dict.update(stack[-1], zip(map(self._validate_key, items[::2]), items[1::2], strict=True))
                case "extend":
                    items = self._pop_items(argument)
                    list.extend(stack[-1], items)
                case "bytes":
                    stack.append(self._read_bytes(argument))
                case "latin1":
                    stack.append(self._read_bytes(argument).decode("latin1"))
                case "integer":
                    stack.append(int.from_bytes(self._read_bytes(argument), "little", signed=True))
                case "global":
                    stack.append(self._validate_name([self._stream.readline(256).decode()[:-1] for _ in range(2)]))
                case "stack_global":
                    stack.append(self._validate_name(self._pop_items(2)))
                case "stop":
                    read(1)  # A decompressor verifies its checksum at the end of the stream.
                    return stack.pop()

    def _reserve_bytes(self, size: int) -> None:
        self._remaining_bytes -= size
        if self._remaining_bytes < 0:
            raise ValueError(
                f"it would take more than {self._max_bytes / 1e6:,.0f} MB, "
                "which is the limit for its file size and the available memory"
            )

    def _read_bytes(self, size: int) -> bytes:
        self._reserve_bytes(size)
        content = self._stream.read(min(size, _READ_BLOCK_BYTES))
        if size > _READ_BLOCK_BYTES:  # The allocation grows with the bytes that exist.
            buffer = bytearray(content)
            while block := self._stream.read(min(size - len(buffer), _READ_BLOCK_BYTES)):
                buffer += block
            content = bytes(buffer)
        if len(content) < size:
            raise ValueError("it is truncated")
        return content

    def _pop_items(self, count: int | None) -> list[Any]:
        """Remove and return the top `count` items of the stack, or those above the last mark if `count` is None."""
        start = self._marks.pop() if count is None else len(self._stack) - count
        if start < 0:
            raise ValueError("an opcode lacks its operands")
        items = self._stack[start:]
        del self._stack[start:]
        return items

    def _validate_name(self, parts: list[Any]) -> PickledName:
        if (name := ".".join(parts)) not in _STANDARD_NAMES and name not in self._allowed_names:
            raise ValueError(f"it refers to {name[:100]!r}, which is not an allowed name")
        return PickledName(name)

    def _validate_key(self, key: Any) -> Any:
        """Return `key`, if the time to hash it is bounded."""
        if type(key) is tuple and all(isinstance(part, str | bytes) for part in key):
            self._reserve_bytes(len(key) + sum(map(len, key)))
        elif not (key is None or isinstance(key, str | bytes) or (type(key) is int and abs(key) < _MAX_INTEGER_KEY)):
            raise ValueError(f"a dict has an unsupported key of type {type(key).__name__}")
        return key

    def _construct_value(self, factory: Any, arguments: Any) -> Any:
        if not (isinstance(factory, PickledName) and isinstance(arguments, tuple)):
            raise ValueError("it calls a value that is not a name")
        match _STANDARD_NAMES.get(factory.name):
            case "dict":
                return {}
            case "set":
                return arguments[0] if arguments else ()
            case "bytes":
                content = _decode_buffer(arguments[0] if arguments else b"")
                self._reserve_bytes(len(content))
                return content
            case "scalar":
                dtype, content = _decode_dtype(arguments[0], r"[fiub][1248]|U\d{1,6}"), _decode_buffer(arguments[1])
                self._reserve_bytes(len(content))
                if dtype.kind == "U":  # NumPy does not validate the code points.
                    return content.decode("utf-32-be" if dtype.byteorder == ">" else "utf-32-le", "surrogatepass")
                return np.frombuffer(content, dtype).item()
        return PickledObject(factory.name, arguments)
