"""Seeded file corruption. Each function takes a `random.Random` and content, and returns modified content."""

import io
import json
import re
from copy import deepcopy

import numpy as np

_BYTE_SEQUENCES = (
    *(b"", b" ", b"\t", b"\n", b"\r", b"\r\n", b"\0", b"\x0b", b"\x1c", b"\x85", b"\xff", b"\xc3", b"\xef\xbb\xbf"),
    *map(str.encode, [",", ";", '"', "'", "#", "%", ":", "|", "{}", "[", "&a", "*a", "~", "\u2028", "²"]),
    *(b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\0\0\0\0", b"\0\0\xc0\x7f", b"\xff\xff\x7f\x7f", b"\x01"),
)
_NUMBERS = (b"0", b"1", b"2", b"-1", b"1e-320", b"1e38", b"1e308", b"nan", b"inf", b"2147483648", b"9" * 12, b"9" * 30)
_VALUES = (None, True, 0, 1, 2, -1, 0.5, 10**6, 2**31, 2**63, 10**400, np.nan, np.inf, "", "x", "\0", "\ud800", [], {})


def corrupt_bytes(random, content):
    """Apply one to four truncations, bit flips, insertions or replacements."""
    for _ in range(random.choice((1, 1, 1, 2, 4))):
        start = random.randint(0, min(len(content), random.choice((16, 128, len(content), len(content)))))
        stop, replacement = start + random.choice((0, 1, 1, 4, 40)), random.choice(_BYTE_SEQUENCES)
        match random.randrange(8):
            case 0:
                stop, replacement = len(content), b""
            case 1:
                stop, replacement = (
                    start + 1,
                    bytes(byte ^ 1 << random.randrange(8) for byte in content[start : start + 1]),
                )
            case 2:
                stop = start + len(replacement)
            case 3:
                replacement = content[random.randint(0, len(content)) :][:60]
            case 4:
                replacement = random.choice((replacement, content[start:stop])) * random.choice((2, 30, 5000))
            case 5 | 6 if fields := list(re.finditer(random.choice((rb"\d[\d.]*", rb"[^\s,]+")), content)):
                (start, stop), replacement = (
                    random.choice(fields).span(),
                    random.choice((replacement, random.choice(_NUMBERS))),
                )
        content = content[:start] + replacement + content[stop:]
    return content


def corrupt_json(random, content):
    """Replace or delete one value. The result is valid JSON."""
    container = root = [json.loads(content)]
    key = 0
    while isinstance(child := container[key], dict | list) and child and random.random() < 0.92:
        container, key = child, random.choice(list(child) if isinstance(child, dict) else range(len(child)))
    if container is not root and random.random() < 0.15:
        del container[key]
    elif random.random() < 0.2:
        container[key] = deepcopy(random.choice(list(container.values()) if isinstance(container, dict) else container))
    else:
        container[key] = random.choice(_VALUES)
    return json.dumps(root[0]).encode()


def corrupt_array(random, array):
    """Change the shape, dtype, memory order or one element."""
    array = array.copy()
    match random.randrange(8):
        case 0:
            return random.choice((array[:0], array[:1], array[1:], array[None], array.ravel()[0], array[::-1]))
        case 1:
            return array.astype(random.choice(("i1", "i8", "u4", "f2", "f8", ">i4", ">f4", "?", "U3", "c8")))
        case 2:
            return np.asfortranarray(array)
    edge_values = (
        (np.nan, np.inf, -1e30, 0, -1) if array.dtype.kind == "f" else (-(2**31), -2, -1, 0, 1, 999, 2**31 - 1)
    )
    array.flat[random.randrange(array.size)] = random.choice(edge_values)
    return array


def corrupt_npy(random, content):
    np.save(file := io.BytesIO(), corrupt_array(random, np.load(io.BytesIO(content))))
    return file.getvalue()


def corrupt_checkpoint(random, content):
    """Corrupt one array. The result is a valid archive with correct CRCs."""
    arrays = dict(np.load(io.BytesIO(content)))
    if (name := random.choice(("state", random.choice(list(arrays))))) == "state":
        arrays[name] = np.frombuffer(corrupt_json(random, arrays[name].tobytes()), np.uint8)
    else:
        arrays[name] = corrupt_array(random, arrays[name])
    if random.random() < 0.05:
        del arrays[name]
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def read_corrupted_bytes(random, path):
    """Return corrupted content of `path`. With probability 0.5, it keeps the syntax of the file's format."""
    corrupt_structure = {".json": corrupt_json, ".npy": corrupt_npy, ".npz": corrupt_checkpoint}.get(
        path.suffix, corrupt_bytes
    )
    return random.choice((corrupt_bytes, corrupt_structure))(random, path.read_bytes())
