import os
import signal
import socket
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from hypothesis import settings

import hogwild_w2v
from benchmarks.gensim_client import GensimNotInstalledError, evaluate_expression
from hogwild_w2v.corpus import demo_corpus
from tests.support import strict_skips
from tests.support.paths import CLI

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def are_skips_forbidden(ci, python_version):
    """Every dependency has a build for the version in `.python-version`, so CI has no reason to skip there."""
    default_version = (CLI.parent / ".python-version").read_text().strip()
    return ci == "true" and "{}.{}".format(*python_version) == default_version


def pytest_configure(config):
    if are_skips_forbidden(os.environ.get("CI"), sys.version_info):
        config.pluginmanager.register(strict_skips)
    # A background job inherits an ignored SIGINT, and nohup an ignored SIGHUP. Tests send both, also to subprocesses.
    for name, handler in (("SIGINT", signal.default_int_handler), ("SIGHUP", signal.SIG_DFL)):
        if hasattr(signal, name) and signal.getsignal(signal.Signals[name]) == signal.SIG_IGN:
            signal.signal(signal.Signals[name], handler)


@pytest.fixture(scope="session")
def gensim():
    """A proxy of the `gensim` package, which runs in its own environment."""
    try:
        return evaluate_expression("gensim")
    except GensimNotInstalledError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory, worker_id):
    """Keep the tests out of the user's cache, and send any download to a loopback port that refuses it."""
    directory = tmp_path_factory.getbasetemp()
    if worker_id != "master":  # Parallel test processes share one compiled kernel.
        directory = directory.parent
    with socket.socket() as closed_port, pytest.MonkeyPatch.context() as patch:
        closed_port.bind(("127.0.0.1", 0))
        patch.setenv("HOGWILD_W2V_MIRROR", f"http://127.0.0.1:{closed_port.getsockname()[1]}")
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv("HOGWILD_W2V_CACHE", str(directory / "cache"))
        yield


@pytest.fixture
def cli(tmp_path):
    """Run `cli.py` in an empty directory. It must succeed, or with `fails=True` fail without a traceback."""

    def run_cli(*arguments, fails=False, stdin=None, env=None):
        result = subprocess.run(
            [sys.executable, CLI, *map(str, arguments)],
            cwd=tmp_path,
            input=stdin,
            env={**os.environ, "COLUMNS": "200", "PYTHONIOENCODING": "utf-8", **(env or {})},
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert (result.returncode != 0) == fails, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run_cli


@pytest.fixture(scope="session")
def demo_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "demo.txt"
    path.write_text(demo_corpus.generate_text())
    return path


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory, private_environment):
    directory = tmp_path_factory.mktemp("runs") / "demo"
    hogwild_w2v.train("demo", dim=32, workers=1, out=directory)
    return directory


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback mirror that serves the files in `server.directory` after any `server.statuses`, and an empty cache."""
    directory, requests, statuses = tmp_path / "mirror", [], []
    directory.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.send_error(statuses.pop(0)) if statuses else super().do_GET()

        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HOGWILD_W2V_MIRROR", f"http://127.0.0.1:{http.server_port}")
        monkeypatch.setenv("HOGWILD_W2V_CACHE", str(tmp_path / "cache"))
        yield SimpleNamespace(directory=directory, requests=requests, statuses=statuses, http=http)
        http.shutdown()
