import sys

import pytest

from hogwild_w2v import HogwildError, errors


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    with pytest.raises(HogwildError, match=r'pip install "\.\[fast\]"'):
        errors.require_extra("fast", "The numba engine", "numba")


@pytest.mark.parametrize(
    "platform, expected",
    [("win32", r'hogwild-w2v similar out\1 "my run" "a&b"'), ("darwin", r"hogwild-w2v similar 'out\1' 'my run' 'a&b'")],
)
def test_a_suggested_command_is_quoted_for_the_systems_shell(monkeypatch, platform, expected):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        command = errors.format_command("similar", r"out\1", "my run", "a&b")
    assert command == expected
