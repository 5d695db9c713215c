"""Every flag that an input error advises cures that error. A scan of the source finds messages without a case."""

import ast
import re
import shlex
from contextlib import chdir
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
from typer.testing import CliRunner

import hogwild_w2v
from hogwild_w2v import HogwildError
from hogwild_w2v.cli import build_app
from hogwild_w2v.readers.corpus_loader import open_corpus
from hogwild_w2v.readers.graphs import walks
from hogwild_w2v.readers.text_sources import TEXT8
from hogwild_w2v.training import backend

pytestmark = pytest.mark.slow

PACKAGE_DIRECTORY = Path(hogwild_w2v.__file__).parent
INPUT_MODULES = ["readers/**/*.py", "corpus/input_errors.py", "vectors/display_names.py", "cli/embed_command.py"]
FLAG = re.compile(r"--[a-z][a-z-]*")
EVENTS, NUMBERED, GRAPH = "train t --item i --group g", "train t --item 2 --group 1", "train t --graph"
NAMES, EMBED = "similar v.txt a --names t", "embed v.txt t --out o.npy --overwrite"


class Case(NamedTuple):
    """`command` fails on a file with `content`, and succeeds with each of `cures`: added flags or a whole command."""

    command: str
    content: str | bytes
    cures: list[str]


CASES = [
    Case("train t", "g,i,t\na,x,1\na,y,2\nb,x,3\n", [
        "--item i --group g --order t", "--text i", "--graph --source g --target i", "--split whitespace",
    ]),
    Case("train t", "196\t242\t3\t881250949\n196\t7\t3\t881250950\n", [
        "--item 2 --group 1 --order 4", "--split whitespace",
    ]),
    Case("train t", "a,b\na,c\nb,c\n", [
        "--split comma", "--split whitespace", "--item 2 --group 1 --no-header", "--text 1 --no-header", "--graph",
    ]),
    Case("train t --split comma", "a;b\n" * 4, ["--split semicolon"]),
    Case("train t", "我们今天下午一起去图书馆看书\n" * 9, ["--split whitespace"]),
    Case("train t", b"caf\xe9 au lait", ["--encoding latin-1", "--encoding-errors ignore"]),
    Case("train t", "a b".encode("utf-16"), ["--encoding utf-16", "--encoding utf-16 --encoding-errors ignore"]),
    Case("train t", "a b".encode("utf-16-le"), ["--encoding utf-16-le"]),
    Case("train --config t", "corpus: []", ["--corpus v.txt"]),
    Case(EVENTS, 'g\ti\nu\ta\nu\t"Hello\nv\ta\nv\tMix 12"\n', ["--quoting none", "--quoting double"]),
    Case(EVENTS, 'g,i\nu,a\nu,"Hello\nv,a\nv,Mix 12"\n', ["--quoting none", "--quoting double"]),
    Case(EVENTS, 'g\ti\nu\ta\nu\t"TV 40\\" black"\n', ["--quoting backslash", "--quoting none"]),
    Case(EVENTS, 'g,i\nu,a\nu,"Heroes" live\n', ["--quoting none"]),
    Case(EVENTS, "g,i,h\nu,a,1\nv,b,1\n", ["--group h"]),
    Case(EVENTS, '{"g": 1, "i": ["a", "b"]}', ["train t --text i"]),
    Case(f"{EVENTS} --order t", "g,i,t\nu,a,01/02/2024\nu,b,02/01/2024\n", ["--date-order dmy", "--date-order mdy"]),
    Case(f"{EVENTS} --half-life 7 --trend 1", "g,i,t\nu,a,2024-01-01\nu,b,2024-01-02\n", ["--time t"]),
    Case(NUMBERED, "ann,tea\nann,jam\nann,rye\n", ["--header", "--no-header"]),
    Case(f"{NUMBERED} --no-header", "u,a;x\nu,a;y\nu,b;x\n", ["--delimiter comma", "--delimiter semicolon"]),
    Case("recommend v.txt --table t --out o.csv --overwrite", "g,i,t\nu,a,1\n", ["--item i --group g --order t"]),
    Case(GRAPH, "New York|Boston\nNew York|Austin\n", ["--delimiter '|'", "--delimiter space"]),
    Case(GRAPH, "#cats anna\nanna bob\nbob carl\n", ["--comments", "--no-comments"]),
    Case(GRAPH, 'a b\n"b c\nc a\n', ["--quoting none"]),
    Case(GRAPH, "person friend\na b\nb c\n", ["--header", "--no-header"]),
    Case(GRAPH, "userId,movieId\n1,1\n2,1\n", ["--bipartite", "--no-bipartite"]),
    Case(GRAPH, "subject\tpredicate\tobject\na\tis\tb\nb\tis\tc\n", ["--source subject --target object"]),
    Case(GRAPH, "1 2 1500000000\n2 3 1500000001\n", ["--weight none", "--weight 3"]),
    Case(GRAPH, "1 2 1 4\n2 3 1 5\n", ["--weight 3", "--weight none", "--adjacency"]),
    Case(GRAPH, "1 2 a\n2 3 b\n", ["--weight none", "--source 1 --target 3", "--adjacency"]),
    Case(GRAPH, "who how whom\nwho is b\n", [
        "--source who --target whom", "--source 1 --target 3 --no-header", "--adjacency --no-header",
    ]),
    Case(GRAPH, '{"node": "a", "friends": ["b", "c"]}', ["--adjacency"]),
    Case(f"{GRAPH} --source 1 --target 2 --weight 2", "1 2 3\n", ["--weight 3"]),
    Case(f"{GRAPH} --split prose", "1 2\n", [f"{GRAPH} --delimiter space"]),
    Case(f"{GRAPH} --bipartite --directed", "1 2\n", [f"{GRAPH} --bipartite"]),
    Case(f"{GRAPH} --walks 1000", "1 2\n", ["--walks 10", "--walk-length 5"]),
    Case("similar v.txt a --name-column title", "id,title\na,Tea\n", ["--names t"]),
    Case(NAMES, "sku,title\na,Tea\n", ["--id-column sku --name-column title"]),
    Case(NAMES, "id,sku,name\n1,a,Tea\n", ["--id-column sku"]),
    Case(NAMES, "a::Tea\nb::Jam\n", ["--no-header", "--no-header --id-column 1 --name-column 2"]),
    Case(NAMES, b"id,name\na,Caf\xe9\n", [
        "--names-encoding latin-1", "--encoding latin-1", "--encoding-errors ignore",
    ]),
    Case(f"{NAMES} --names-side target", "id,name\na,Tea\n", [NAMES]),
    Case("similar sides.txt source:1 --names t", "id,name\n1,Tea\n", ["--names-side source", "--names-side target"]),
    Case(EMBED, "label,text\nx,a b\ny,b\nz,a\n", ["--text text", "--lines"]),
    Case(f"{EMBED} --text 2", "x|a b\ny|b\n", ["--header", "--no-header"]),
    Case(f"{EMBED} --text text --lines", "text\na b\n", [f"{EMBED} --text text", f"{EMBED} --lines"]),
]  # fmt: skip


def run_command(line):
    arguments = shlex.split(line)
    result = CliRunner().invoke(build_app(arguments[0]), arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output


class CorpusWasRead(Exception):
    """Ends `train` before the slow part."""


@pytest.fixture(scope="module")
def run_case(tmp_path_factory):
    """Return a function that runs a command on a file's content, and returns its error message or None."""
    directory = tmp_path_factory.mktemp("advice")
    (directory / "v.txt").write_text("2 2\na 1 0\nb 0 1\n")
    (directory / "sides.txt").write_text("2 2\nsource:1 1 0\ntarget:1 0 1\n")

    def read_corpus(*arguments, **settings):
        with open_corpus(*arguments, **settings):
            raise CorpusWasRead

    @cache
    def get_error_message(content, command):
        (directory / "t").write_bytes(content.encode() if isinstance(content, str) else content)
        with chdir(directory), pytest.MonkeyPatch.context() as patch:
            patch.setattr(backend, "open_corpus", read_corpus)
            patch.setattr(walks, "MAX_TOKENS", 100_000)
            try:
                run_command(command)
            except CorpusWasRead:
                pass
            except HogwildError as error:
                return str(error)
        return None

    return get_error_message


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.cures[0])
def test_advised_flags_cure_the_error(run_case, case):
    assert (message := run_case(case.content, case.command))
    assert set(FLAG.findall(message)) <= set(FLAG.findall(" ".join([case.command, *case.cures]))), message
    for cure in case.cures:
        assert run_case(case.content, f"{case.command} {cure}" if cure.startswith("--") else cure) is None, cure


def iter_advice_literals(node):
    """Yield the strings below `node` that contain a flag, except for docstrings, log messages and help texts."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if is_docstring or (isinstance(node, ast.Call) and ast.unparse(node.func).startswith(("log.", "typer."))):
        return
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and FLAG.search(node.value):
        yield node.value
    for child in ast.iter_child_nodes(node):
        yield from iter_advice_literals(child)


def test_every_input_error_that_names_a_flag_has_a_case(run_case):
    messages = "\n".join(run_case(case.content, case.command) for case in CASES)
    paths = [path for pattern in INPUT_MODULES for path in PACKAGE_DIRECTORY.glob(pattern)]
    literals = [(path.name, text) for path in paths for text in iter_advice_literals(ast.parse(path.read_bytes()))]
    assert len(literals) > len(INPUT_MODULES)
    # The advice for a failed download needs a mirror of text8 itself.
    assert [
        (name, text) for name, text in literals if text.strip() not in messages and text != TEXT8.failure_hint
    ] == []
