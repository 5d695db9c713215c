"""The suite's own guarantees: skips fail in CI, SIGINT is handled, and errors in gensim's process are raised."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.gensim_client import RemoteError
from tests.conftest import are_skips_forbidden

TESTS_DIRECTORY = Path(__file__).parent


def run_pytest(directory, *arguments, **options):
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "CI": ""}
    environment["PYTHONPATH"] = os.pathsep.join([str(TESTS_DIRECTORY), str(TESTS_DIRECTORY.parent)])
    command = [sys.executable, "-m", "pytest", "-q", *arguments]
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True, **options)


def test_strict_skips_fails_all_but_platform_skips(tmp_path):
    (tmp_path / "test_module.py").write_text("import pytest\npytest.importorskip('missing_package')\n")
    (tmp_path / "test_functions.py").write_text(
        "import pytest\n"
        "def test_call(): pytest.skip('needs a program')\n"
        "@pytest.mark.skipif(True, reason='needs a package')\n"
        "def test_marker(): pass\n"
        "def test_platform(): pytest.skip('platform: needs AVX2')\n"
        "@pytest.mark.xfail\n"
        "def test_expected_failure(): assert False\n"
    )
    result = run_pytest(tmp_path, "-p", "tests.support.strict_skips", "--continue-on-collection-errors")
    assert result.returncode == 1 and "1 failed, 1 skipped, 1 xfailed, 2 errors" in result.stdout


@pytest.mark.parametrize(
    ("ci", "version", "expected"), [("true", (3, 14), True), ("true", (3, 15), False), (None, (3, 14), False)]
)
def test_skips_are_forbidden_in_ci_on_the_default_version(ci, version, expected):
    assert are_skips_forbidden(ci, version) == expected


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="platform: signal dispositions are inherited on POSIX")
def test_sigint_is_handled_although_the_parent_ignores_it(tmp_path):
    (tmp_path / "conftest.py").write_text(
        f"import runpy\npytest_configure = runpy.run_path({str(TESTS_DIRECTORY / 'conftest.py')!r})['pytest_configure']"
    )
    (tmp_path / "test_signal.py").write_text(
        "import pytest, signal\n"
        "def test_sigint():\n"
        "    with pytest.raises(KeyboardInterrupt): signal.raise_signal(signal.SIGINT)\n"
    )
    result = run_pytest(tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
    assert result.returncode == 0, result.stdout


def test_an_exception_in_gensim_is_raised_and_the_process_survives(gensim):
    vectors = gensim.models.KeyedVectors(3)
    with pytest.raises(RemoteError, match="KeyError"):
        vectors["missing"]
    assert vectors.vector_size == 3
