"""Training on real Ray nodes, all started here on loopback."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec

import numpy as np
import psutil
import pytest

import hogwild_w2v
from hogwild_w2v.cluster import ray_connection
from hogwild_w2v.errors import HogwildError, InputError, TrainingError
from tests.support.helpers import compute_neighbor_purity, generate_community_walks
from tests.support.paths import CLI

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="Ray clusters are for Linux"),
    pytest.mark.skipif(not find_spec("ray"), reason="needs the cluster extra"),
]

DEMO_TOKENS = 240_000


def wait_for_exit(processes):
    def is_running(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 30
    while any(map(is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return not any(map(is_running, processes))


def find_actor_processes(*parents):
    descendants = [child for parent in parents for child in psutil.Process(parent.pid).children(recursive=True)]
    actors = []
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            actors += [process] * " ".join(process.cmdline()).startswith("ray::NodeActor")
    return actors


@contextmanager
def run_node_command(*arguments, env):
    command = [sys.executable, CLI, "node", "127.0.0.1", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | env) as process:
        try:
            process.address = process.stdout.readline().split()[-1]
            yield process
        finally:
            descendants = psutil.Process(process.pid).children(recursive=True)
            process.terminate()
    assert wait_for_exit(descendants)


@pytest.fixture(scope="module")
def nodes(private_environment):
    """Two nodes, which `ray_address="auto"` finds."""
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        log_environment = {"RAY_TMPDIR": stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))}
        head = stack.enter_context(run_node_command("--port", "0", env=log_environment))
        other = stack.enter_context(run_node_command("--join", head.address, env=log_environment))
        patch.setenv("RAY_ADDRESS", head.address)
        yield head, other


def train_on_cluster(corpus="demo", **settings):
    return hogwild_w2v.train(corpus, **{"machines": 2, "ray_address": "auto", "workers": 1, "dim": 32} | settings)


def compute_accuracy(vectors):
    return vectors.evaluate("demo")["accuracy"]


def test_two_nodes_match_the_vocabulary_and_accuracy_of_one_machine(nodes, demo_run, tmp_path):
    reports, epochs = [], []

    def check_actors(progress):
        if progress.phase == "training" and not reports:
            assert [len(find_actor_processes(node)) for node in nodes] == [1, 1]
            reports.append(progress)

    vectors = train_on_cluster(
        out=tmp_path, ray_address=nodes[0].address, progress=check_actors, on_epoch=lambda n, _: epochs.append(n)
    )
    single = hogwild_w2v.load(demo_run)
    assert vectors.words == single.words and np.array_equal(vectors.counts, single.counts)
    assert compute_accuracy(vectors) > compute_accuracy(single) - 0.03
    assert vectors.manifest["training"]["tokens"] == 5 * DEMO_TOKENS and epochs == [1, 2, 3, 4, 5]
    assert len(reports[0].worker_tokens) == 2 and wait_for_exit(find_actor_processes(*nodes))
    assert "ray_address: auto" in (tmp_path / "config.yaml").read_text()


@pytest.mark.parametrize(
    "model",
    [
        {"architecture": "cbow"},
        {"objective": "hierarchical", "workers": None},
        {"objective": "sgns+hierarchical"},
        {"objective": "softmax"},
    ],
)
def test_a_sorted_corpus_of_few_words_trains_with_every_model(nodes, tmp_path, model):
    walks = generate_community_walks(2000, 20)
    np.savetxt(tmp_path / "walks.txt", walks[np.argsort(walks[:, 0])], "%d")
    assert compute_neighbor_purity(train_on_cluster(tmp_path / "walks.txt", epochs=3, subsample=0, **model), 9) > 0.95


def test_subword_training_continues_from_a_pretrained_model(nodes):
    earlier = train_on_cluster(subwords="3-4", buckets=5000)
    later = train_on_cluster(init_from=earlier, epochs=1, lr=0.001)
    assert compute_accuracy(earlier) > 0.8 and earlier.most_similar("kingg")[0][0] == "king"
    assert 0 < np.abs(later.w_in - earlier.w_in).max() < 0.1


@pytest.mark.parametrize(
    "fault, message, resume_machine_count", [(signal.SIGKILL, "died", 1), (signal.SIGSTOP, "stopped answering", 2)]
)
def test_a_lost_machine_leaves_a_checkpoint_that_resumes(
    nodes, demo_text, tmp_path, monkeypatch, fault, message, resume_machine_count
):
    faulted_actors = []

    def inject_fault(progress):
        if progress.phase == "training" and progress.epoch > 2 and not faulted_actors:
            faulted_actors.extend(find_actor_processes(nodes[resume_machine_count - 1]))
            faulted_actors[0].send_signal(fault)

    monkeypatch.setattr(f"{ray_connection.__package__}.rounds.HEARTBEAT_TIMEOUT_SECONDS", 4)
    with pytest.raises(TrainingError, match=rf"(?s)Machine \d {message}.*checkpoint is kept"):
        train_on_cluster(demo_text, out=tmp_path, progress=inject_fault)
    assert wait_for_exit(faulted_actors)
    reports = []
    vectors = hogwild_w2v.resume(tmp_path, machines=resume_machine_count, progress=reports.append)
    assert next(report.done for report in reports if report.phase == "training") > 1.7 * DEMO_TOKENS
    assert vectors.manifest["training"]["tokens"] == 5 * DEMO_TOKENS and compute_accuracy(vectors) > 0.9


def test_a_run_of_one_machine_resumes_on_two_unless_its_corpus_has_changed(nodes, demo_text, tmp_path):
    def raise_error(epoch, _):
        raise ZeroDivisionError

    corpus, run_directory = shutil.copy(demo_text, tmp_path / "text.txt"), tmp_path / "run"
    with pytest.raises(ZeroDivisionError):
        hogwild_w2v.train(corpus, dim=32, workers=1, out=run_directory, on_epoch=raise_error)
    corpus.write_text(demo_text.read_text().replace("king", "czar"))
    with pytest.raises(InputError, match="corpus has changed"):
        hogwild_w2v.resume(run_directory, machines=2, ray_address="auto")
    vectors = hogwild_w2v.resume(run_directory, corpus=demo_text, machines=2, ray_address="auto")
    assert vectors.manifest["training"]["tokens"] == 5 * DEMO_TOKENS and compute_accuracy(vectors) > 0.9


def test_error_names_the_file_that_a_machine_cannot_read(nodes, demo_text, tmp_path):
    corpus = shutil.copy(demo_text, tmp_path / "gone.txt")
    with pytest.raises(InputError, match=r"Machine \d .* cannot read .*gone\.txt"):
        train_on_cluster(corpus, progress=lambda _: corpus.unlink(missing_ok=True))


def test_too_few_nodes_raise_a_placement_error(nodes, monkeypatch):
    monkeypatch.setattr(ray_connection, "PLACEMENT_TIMEOUT_SECONDS", 1)
    with pytest.raises(HogwildError, match="no 3 machines"):
        train_on_cluster(machines=3)


def test_node_rejects_a_wrong_or_missing_token(nodes, cli):
    for env in ({"RAY_AUTH_TOKEN": "another"}, {"RAY_AUTH_MODE": "disabled"}):
        result = cli("train", "demo", "--machines", 2, "--ray-address", "auto", env=env, fails=True)
        assert "Cannot connect" in result.stderr


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_local_cluster_stays_on_loopback_and_exits_with_the_driver(cli, tmp_path, stop_signal):
    command = [
        sys.executable,
        CLI,
        "train",
        "demo",
        "--machines",
        "2",
        "--epochs",
        "200",
        "--dim",
        "16",
        "--out",
        tmp_path / "run",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as driver:
        next(line for line in driver.stdout if line.startswith("training"))
        descendants = psutil.Process(driver.pid).children(recursive=True)
        commands = " ".join(word for process in descendants for word in process.cmdline())
        connections = [connection for process in descendants for connection in process.net_connections()]
        os.killpg(driver.pid, stop_signal)
        stderr = driver.stderr.read()
    assert "dashboard.py" not in commands and "monitor.py" not in commands and commands.count("ray::NodeActor") >= 2
    assert {
        endpoint.ip.removeprefix("::ffff:")
        for connection in connections
        for endpoint in (connection.laddr, connection.raddr)
        if endpoint
    } == {"127.0.0.1"}
    assert wait_for_exit(descendants) and "Traceback" not in stderr
    assert ("checkpoint is kept" in stderr) == (stop_signal != signal.SIGKILL)


def test_scale_varies_the_machines(cli, tmp_path):
    cli(
        "scale",
        "demo",
        "--machines",
        "1,2",
        "--workers",
        1,
        "--engine",
        "numpy",
        "--repeats",
        1,
        "--dim",
        16,
        "--out",
        "s",
    )
    rows = json.loads((tmp_path / "s" / "scaling.json").read_text())["summary"]
    assert [(row["machines"], row["workers"]) for row in rows] == [(1, 1), (2, 1)]
    assert rows[1]["efficiency"] == pytest.approx(rows[1]["speed_up"] / 2)
