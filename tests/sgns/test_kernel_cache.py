"""The compiled kernel's cache. Only the slow test compiles for itself: the others replay the session's kernel."""

import errno
import os
import shutil
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import pytest

from hogwild_w2v.sgns.kernel.variant import Variant
from hogwild_w2v.system.child_process import PACKAGE_DIRECTORY

cache = pytest.importorskip("hogwild_w2v.sgns.kernel.kernel_cache")
VARIANT = Variant("step")


@pytest.fixture
def stub_compiler(tmp_path, monkeypatch):
    """An empty cache, a copy of the sources, and a compiler and a back end that count their calls."""
    bitcode = cache.get_bitcode(VARIANT)
    directory = shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "package", ignore=shutil.ignore_patterns("__pycache__"))
    calls = Counter()
    monkeypatch.setenv("HOGWILD_W2V_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "PACKAGE_DIRECTORY", directory)
    monkeypatch.setattr(cache, "get_bitcode", cache.get_bitcode.__wrapped__)  # as if each call were a new process
    responses = {"compiler": (bitcode.code, bitcode.sources), "machine_code": b"object code"}
    monkeypatch.setattr(cache, "_run_compiler", lambda module, _: calls.update([module]) or responses[module])
    return SimpleNamespace(code=responses["machine_code"], sources=bitcode.sources, directory=directory, calls=calls)


def get_object_code(constants=()):
    return cache.get_object_code(VARIANT, constants).code


def flip_bit(data, index):
    changed = bytearray(data)
    changed[index] ^= 1
    return changed


@pytest.mark.parametrize(("suffix", "builder"), [(".bc", "compiler"), (".o", "machine_code")])
def test_corrupt_cache_entry_is_rebuilt(stub_compiler, tmp_path, suffix, builder):
    get_object_code()
    [path] = tmp_path.glob(f"cache/kernels/*{suffix}")
    original = path.read_bytes()
    damaged = [
        b"",
        original[:-1],
        original[:50],
        b"banner\n" + original,
        *(flip_bit(original, at) for at in (0, 32, 40, 99, -1)),
    ]
    for count, content in enumerate(damaged, 2):
        path.write_bytes(content)
        cache.get_bitcode(VARIANT)
        assert get_object_code() == get_object_code() == stub_compiler.code
        assert stub_compiler.calls == {"compiler": 1, "machine_code": 1, builder: count}


def test_other_sizes_are_built_from_the_same_bitcode(stub_compiler):
    for dim in (100, 300, 100):
        get_object_code((("dim", dim),))
    assert stub_compiler.calls == {"compiler": 1, "machine_code": 2}


def test_an_edit_to_any_source_of_the_kernel_compiles_it_again(stub_compiler):
    assert {"compiler.py", "machine_code.py", "simd.py", "plan.py", "errors.py"} <= set(
        map(os.path.basename, stub_compiler.sources)
    )
    get_object_code()
    for name in [*stub_compiler.sources, "api.py"]:
        with (stub_compiler.directory / name).open("a") as file:
            file.write("# edited\n")
        get_object_code()
    assert stub_compiler.calls["compiler"] == stub_compiler.calls["machine_code"] == 1 + len(stub_compiler.sources)


def test_stale_bitcode_does_not_validate_object_code(stub_compiler, monkeypatch):
    pretrained = cache.get_bitcode(VARIANT)
    (stub_compiler.directory / stub_compiler.sources[0]).write_text("# edited while the corpus was read")
    with monkeypatch.context() as patch:
        patch.setattr(cache, "get_bitcode", lambda _: pretrained)
        get_object_code()
    get_object_code()
    assert stub_compiler.calls == {"compiler": 2, "machine_code": 2}


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS])
@pytest.mark.filterwarnings("ignore:.*flock")
def test_a_file_system_without_locks_still_keeps_the_kernel(stub_compiler, monkeypatch, number):
    def raise_lock_error(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", raise_lock_error)
    assert get_object_code() == get_object_code() == stub_compiler.code
    assert stub_compiler.calls == {"compiler": 1, "machine_code": 1}


@pytest.mark.slow
def test_the_first_compile_survives_a_banner_a_relative_path_and_stray_modules(tmp_path):
    shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "checkout" / PACKAGE_DIRECTORY.name)
    for directory in ("site", "scripts", "work"):
        (tmp_path / directory).mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("print('Welcome')")
    (tmp_path / "work/random.py").write_text("raise SystemExit(7)")
    (tmp_path / "scripts/script.py").write_text(
        "import sys\n"
        "sys.path.insert(1, '../checkout')\n"
        "import hogwild_w2v\n"
        "print(len(hogwild_w2v.train(['a b c'] * 9, engine='numba', workers=1)))\n"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "HOGWILD_W2V_CACHE": str(tmp_path / "cache")}
    result = subprocess.run(
        [sys.executable, "../scripts/script.py"], cwd=tmp_path / "work", env=environment, capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == ("Welcome\n3\n", "")
    assert len(list((tmp_path / "cache/kernels").glob("*.o"))) == 2


@pytest.mark.slow
def test_user_numba_settings_do_not_affect_the_kernel(tmp_path, monkeypatch):
    expected = cache.get_bitcode(VARIANT)
    (tmp_path / ".numba_config.yaml").write_text("disable_jit: 1\nboundscheck: 1\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    monkeypatch.setenv("NUMBA_OPT", "invalid")
    code, sources = cache._run_compiler("compiler", VARIANT)
    assert cache.llvm.parse_bitcode(code).get_function(cache.machine_code.ENTRY_SYMBOL)
    assert sources == expected.sources
