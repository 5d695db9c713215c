import csv
import json
import os
import shutil
import subprocess

import pytest

from benchmarks.processes import CLI
from hogwild_w2v import Embeddings, __version__, load
from hogwild_w2v.cli import COMMANDS

SMALL_RUN_FLAGS = ["--dim", 16, "--epochs", 1, "--workers", 1]


def test_help_and_version(cli):
    assert set(COMMANDS) <= set((overview := cli("--help").stdout).split())
    assert cli("--version").stdout.split() == ["hogwild-w2v", __version__]
    assert "--min-count" in (training := cli("train", "-h").stdout)
    assert "bool" not in overview + training


def test_demo_from_training_to_export(cli, tmp_path):
    output = cli("train", "--corpus", "demo", "--dim", 32, "--probes", "man:king::woman", "--probes", "zzz").stdout
    for expected in ("synthetic", "training 100%", "words/s", "dropped", "queen", "not in the vocabulary", "Next:"):
        assert expected in output
    assert "\x1b" not in output
    (run,) = (tmp_path / "outputs").iterdir()
    assert json.loads(cli("evaluate", "--json").stdout)["scores"][0]["accuracy"] > 0.9
    assert "country-capital" in cli("evaluate", run).stdout
    assert json.loads(cli("analogy", run, "man", "king", "woman", "--json").stdout)[0]["word"] == "queen"
    assert "seine" in cli("similar", run, "france", "--contexts").stdout
    cli("export", run, "v.bin")
    assert cli("similar", "v.bin", "king").stdout == cli("similar", run, "king").stdout
    assert json.loads(cli("info", "v.bin", "--json").stdout)["model"] == {"words": len(load(run)), "dim": 32}
    assert "checksum" in cli("info", run).stdout
    assert "--overwrite" in cli("export", run, "v.bin", fails=True).stderr
    assert "Did you mean 'king'" in cli("similar", run, "kingg", fails=True).stderr


def test_saved_config_reproduces_the_run_from_any_directory(cli, tmp_path, demo_text):
    shutil.copy(demo_text, tmp_path / "text.txt")
    quiet = cli("train", "--corpus", "text.txt", "--out", "a", "--quiet", *SMALL_RUN_FLAGS, env={"PYTHONHASHSEED": "1"})
    assert (quiet.stdout, quiet.stderr) == ("", "")
    (tmp_path / "elsewhere").mkdir()
    config = shutil.copy(tmp_path / "a" / "config.yaml", tmp_path / "elsewhere")
    assert str(tmp_path / "text.txt") in (tmp_path / "a" / "config.yaml").read_text()
    assert not cli("train", "--config", config, "--out", "b", env={"PYTHONHASHSEED": "2"}).stderr
    cli("train", "--corpus", "-", "--out", "c", *SMALL_RUN_FLAGS, stdin=demo_text.read_text())
    for name in ("w_in.npy", "w_out.npy", "vocab.json"):
        assert len({(tmp_path / run / name).read_bytes() for run in "abc"}) == 1
    (tmp_path / "text.txt").write_text("a b " * 50)
    assert "corpus has changed" in cli("train", "--config", config, "--out", "d").stderr


@pytest.mark.skipif(not shutil.which("bash") or os.name != "posix", reason="needs bash")
def test_a_pipe_gives_the_same_vectors(cli, tmp_path, demo_text):
    script = '"$0" "$1" train --corpus <(gzip -c "$2") --out piped --dim 16 --epochs 1 --workers 1 | head -1'
    subprocess.run(["bash", "-c", script, *CLI, demo_text], cwd=tmp_path, check=True, capture_output=True)
    cli("train", demo_text, "--out", "plain", *SMALL_RUN_FLAGS)
    assert (load(tmp_path / "piped").w_in == load(tmp_path / "plain").w_in).all()


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["train", "--epochs", "0"], "epochs"),
        (["train", "--config", "missing.yaml"], "missing.yaml"),
        (["train", "[red]missing.txt"], "[red]missing.txt"),
        (["resume", "."], "not a run directory"),
        (["evaluate"], "no finished run"),
        (["similar", "missing.bin", "king"], "missing.bin"),
        (["scale", "demo", "--workers", "1,x"], "workers"),
    ],
)
def test_error_names_the_invalid_input(cli, arguments, message):
    assert message in cli(*arguments, fails=True).stderr


def test_markup_and_control_characters_are_escaped(cli, tmp_path):
    words = ["[bold]a[/]", ":smile:", "\x1b[2Jb", "[/]"]
    Embeddings(words, [[1, 0], [1, 1], [1, 2], [0, 1]]).export(tmp_path / "v.bin")
    Embeddings(["a", "é"], [[1, 0], [1, 1]]).export(tmp_path / "accent.bin")
    assert "\\xe9" in cli("similar", "accent.bin", "a", env={"PYTHONIOENCODING": "ascii"}).stdout
    output = cli("similar", "v.bin", "[/]").stdout
    assert "[bold]a[/]" in output and ":smile:" in output and "\\x1b[2Jb" in output and "\x1b" not in output


@pytest.mark.slow
def test_scale_writes_results_and_reproducible_configs(cli, tmp_path):
    (tmp_path / "s.yaml").write_text("corpus: demo\nworkers: [1, 2]\nrepeats: 2\ndim: 16\nepochs: 1\nengine: numba")
    assert "Efficiency" in cli("scale", "--config", "s.yaml", "--out", "s").stdout
    results = json.loads((tmp_path / "s" / "scaling.json").read_text())
    assert [(run["repeat"], run["workers"]) for run in results["runs"]] == [(1, 1), (1, 2), (2, 1), (2, 2)]
    one_worker, two_workers = results["summary"]
    assert (
        two_workers["speed_up"]
        == pytest.approx(2 * two_workers["efficiency"])
        == two_workers["words_per_second"] / one_worker["words_per_second"]
    )
    assert [row["workers"] for row in csv.DictReader((tmp_path / "s" / "scaling.csv").open())] == ["1", "2"]
    assert results["finished"] and (tmp_path / "s" / "scaling.png").read_bytes().startswith(b"\x89PNG")
    cli("train", "--config", tmp_path / "s" / results["runs"][2]["config"], "--out", "again")
    assert load(tmp_path / "again").manifest["training"]["final_loss"] == pytest.approx(
        results["runs"][2]["final_loss"]
    )
