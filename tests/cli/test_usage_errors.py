"""Usage errors are reported before any slow work. The commands run in-process for speed."""

import re
import shlex
import sys

import pytest
from typer.testing import CliRunner

from hogwild_w2v import HogwildError, train
from hogwild_w2v.cli import build_app
from hogwild_w2v.readers.format_detection import validate_text_blocks


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke_app(line):
        arguments = shlex.split(line)
        return CliRunner().invoke(build_app(arguments[0]), arguments, catch_exceptions=False)

    return invoke_app


@pytest.mark.parametrize(
    "line, module, extra",
    [
        ("explore unread.bin", "openTSNE", "plot"),
        ("plot unread.bin", "openTSNE", "plot"),
        ("evaluate unread.bin --labels labels.txt", "sklearn", "sklearn"),
        ("holdout unread.csv --item a --group b --engine numba", "numba", "fast"),
    ],
)
def test_missing_extra_is_reported_before_reading(run_command, monkeypatch, line, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(HogwildError, match=re.escape(f'pip install "hogwild-w2v[{extra}] @ URL"')):
        run_command(line)


@pytest.mark.parametrize(
    "line, message",
    [
        ("explore unread.bin --out map.png", "End the page's name in .html"),
        ("recommend unread.bin --out lists.csv --json", "only to the list of one history"),
        ("scale unread.txt --engine numba --batch 64", "--batch does not apply"),
        ("scale unread.txt --engine numba,numpy --batch 64", "unread.txt does not exist"),
        ("holdout unread.csv --item a --group b --batch 64", "--batch does not apply"),
    ],
)
def test_inapplicable_flag_is_rejected(run_command, line, message):
    with pytest.raises(HogwildError, match=message):
        run_command(line)


@pytest.mark.parametrize("line", ["holdout a --probes b", "scale a --probes b", "scale a --checkpoint-seconds 5"])
def test_excluded_setting_has_no_flag(run_command, line):
    assert run_command(line).exit_code == 2


def test_nodes_are_not_scored_on_english_words(run_command, server):
    train([(0, 1), (1, 2), (2, 0)], graph=True, dim=8, epochs=1, engine="numpy", out="nodes")
    with pytest.raises(HogwildError, match="Give --labels FILE"):
        run_command("evaluate nodes")
    assert not server.requests


def test_table_run_suggests_recommend_which_corrects_misspelled_names(run_command, tmp_path):
    names = ["green tea", "scones", "plum jam", "butter", "cream"]
    rows = "".join(f"{row // 3},p{row % 5},{names[row % 5]}\n" for row in range(60))
    (tmp_path / "orders.csv").write_text(f"order,product,name\n{rows}")
    result = run_command("train orders.csv --item product --group order --dim 8 --engine numpy --out shop")
    assert "recommend shop p" in result.output.partition("Next:")[2]
    with pytest.raises(HogwildError, match="Did you mean 'green tea'"):
        run_command("recommend shop 'gren tea' --names orders.csv")


@pytest.mark.parametrize(
    "line, expects_warning", [("{} {}", True), ("n{}\tn{}\t0.5", True), ("{} meets {} today", False)]
)
def test_edge_list_read_as_text_logs_a_warning(caplog, line, expects_warning):
    text = "# a comment\n" + "".join(line.format(node, node + 1) + "\n" for node in range(30))
    list(validate_text_blocks(iter([("edges.txt", text)]), None))
    assert ("add --graph" in caplog.text) == expects_warning


@pytest.mark.slow
def test_run_directory_with_vector_file_suffix_suggests_export(run_command):
    assert "export v.bin FILE.bin" in run_command("train demo --dim 8 --epochs 1 --engine numpy --out v.bin").output
