"""Starting child interpreters."""

import os
import shlex
import sys
from contextlib import closing

import pytest

from hogwild_w2v.system import child_process


@pytest.mark.skipif(os.name != "posix", reason="platform: the mock launcher is a shell script")
def test_child_process_is_the_interpreter_and_not_a_venv_launcher(tmp_path, monkeypatch):
    launcher = tmp_path / "python"
    launcher.write_text(f'#!/bin/sh\n{shlex.quote(sys.executable)} "$@"\nexit $?\n')
    launcher.chmod(0o755)
    (tmp_path / "report_process.py").write_text(
        "import os, sys\ndef serve(pipe):\n    pipe.send((os.getpid(), sys.executable))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "executable", str(launcher))
    monkeypatch.setattr(child_process, "_HAS_VENV_LAUNCHER", True)
    with closing(child_process.ChildProcess("Child", "report_process", os.environ)) as child:
        assert child.receive() == (child.process.pid, str(launcher))
