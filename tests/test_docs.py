"""The docs' examples run, and their names exist."""

import pkgutil
import re
import shlex
from ast import literal_eval

import pytest
from typer.main import get_command

from hogwild_w2v import Config, load
from hogwild_w2v.cli import COMMANDS, build_app
from hogwild_w2v.corpus.demo_corpus import build_categories
from tests.support.paths import REPOSITORY

PAGES = {
    path: path.read_text("utf-8") for pattern in ("*.md", "docs/*.md") for path in sorted(REPOSITORY.glob(pattern))
}
SNIPPETS = {
    f"{path.name}-{index}": code
    for path, text in PAGES.items()
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
}


def check_demo_neighbors(namespace, output_lines):
    ranking = literal_eval(output_lines[0])
    assert namespace["vectors"].dim == 48
    assert ranking[0][0] in {"queen", *build_categories()["men"]} - {"king"}


def check_saved_run(namespace, output_lines):
    check_demo_neighbors(namespace, output_lines)
    assert len(literal_eval(output_lines[0])) == 3
    assert [word for word, _ in literal_eval(output_lines[1])] == ["queen"]


def check_ring_walks(namespace, output_lines):
    epochs, rankings = zip(*(line.split(" ", 1) for line in output_lines), strict=True)
    assert epochs == ("1", "2", "3")
    assert [0 < abs(node - 7) <= 3 for node, _ in literal_eval(rankings[-1])] == [True, True]
    assert sorted(load("ring").words) == list(range(100))


def check_saved_model(namespace, output_lines):
    [(neighbor, _)], vectors = literal_eval(output_lines[0]), namespace["model"].wv
    assert neighbor in {"the", "queen", "rules"}
    assert set(vectors.index_to_key) == {"the", "king", "queen", "rules"}
    assert (namespace["Word2Vec"].load("royal.model").wv.vectors == vectors.vectors).all()


def check_karate_club(namespace, output_lines):
    members = namespace["networkx"].karate_club_graph().nodes
    assert [members[node]["club"] for node, _ in literal_eval(output_lines[0])] == [members[0]["club"]] * 3


def check_recommendations(namespace, output_lines):
    first, second = ({item for item, _ in literal_eval(line)} for line in output_lines)
    assert first == {"hammer", "glue"}
    assert len(second) == 2 and second.isdisjoint({"tea", "glue"})


def check_classifier(namespace, output_lines):
    assert output_lines == ["['business']"]


# Every snippet that prints needs an entry. A snippet that prints nothing must contain its own assertions.
OUTPUT_CHECKS = {
    "README.md-0": check_demo_neighbors,
    "api.md-0": check_saved_run,
    "api.md-1": check_ring_walks,
    "gensim.md-0": check_saved_model,
    "graphs.md-0": check_karate_club,
    "tables.md-0": check_recommendations,
    "vectors.md-0": check_classifier,
}


@pytest.mark.parametrize("snippet_id", sorted(SNIPPETS.keys() | OUTPUT_CHECKS.keys()))
def test_python_snippet_produces_expected_results(snippet_id, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(SNIPPETS[snippet_id], namespace := {})
    output_lines = capsys.readouterr().out.splitlines()
    if snippet_id in OUTPUT_CHECKS:
        OUTPUT_CHECKS[snippet_id](namespace, output_lines)
    else:
        assert not output_lines, f"Add a check of the output of {snippet_id} to OUTPUT_CHECKS."
        assert re.search(r"(?m)^assert ", SNIPPETS[snippet_id])


def test_every_setting_is_documented():
    table = PAGES[REPOSITORY / "docs" / "training.md"].partition("## Settings")[2].partition("\n## ")[0]
    documented = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)))
    assert sorted(documented) == sorted(Config.__struct_fields__)


def test_the_algorithm_page_names_real_functions():
    names = re.findall(r"`((?:sgns|corpus)\.[\w.]+)`", PAGES[REPOSITORY / "docs" / "algorithm.md"])
    assert names and all(callable(pkgutil.resolve_name(f"hogwild_w2v.{name}")) for name in names)


def test_every_command_is_shown_and_takes_the_flags_shown():
    commands = get_command(build_app()).commands
    lines = re.findall(r"(?:^|`)hogwild-w2v ([a-z][^`\n]*)", "\n".join(PAGES.values()), re.MULTILINE)
    shown = [shlex.split(line, comments=True) for line in lines]
    assert {name for name, *_ in shown} == set(COMMANDS)
    for name, *arguments in shown:
        flags = {flag for option in commands[name].params for flag in (*option.opts, *option.secondary_opts)}
        assert {argument for argument in arguments if argument.startswith("--")} <= flags, name


def list_anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in list_anchors(target)), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    unlisted = [
        page.name
        for page in REPOSITORY.glob("docs/*.md")
        if f"(docs/{page.name})" not in PAGES[REPOSITORY / "README.md"]
    ]
    assert not unlisted
