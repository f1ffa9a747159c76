from pathlib import Path

import pytest
from support import write

from leafcurate.cli.arguments import expanded


@pytest.mark.parametrize(
    ("typed", "passed"),
    [
        (["merge", "set*"], ["merge", "set1", "set[1]"]),
        (["merge", "set[1]", "set[*", "none*"], ["merge", "set[1]", "set[1]", "none*"]),
        (["--only", "tomato/*", "--where", "path LIKE '%%'"], ["--only", "tomato/*", "--where", "path LIKE '%%'"]),
        (["--into", "~"], ["--into", str(Path.home())]),
    ],
)
def test_windows_gets_the_arguments_that_a_posix_shell_would_pass(tmp_path, monkeypatch, typed, passed):
    monkeypatch.chdir(write(tmp_path, {"set1/a": "", "set[1]/a": "", "tomato/healthy/a": ""}))
    assert expanded(typed) == passed
