import subprocess
import sys

import pytest

from leafcurate.files.shell import command_line, quote_for_windows


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\data\杏-2", r"C:\data\杏-2"),
        ("my leaves", '"my leaves"'),
        ("a&b,(c)", '"a&b,(c)"'),
        ("crop = 'tomato'", "\"crop = 'tomato'\""),
        ("D:\\my leaves\\", '"D:\\my leaves\\\\"'),
        ("", '""'),
        ("Li's $5 set", "'Li''s $5 set'"),
        ("“杏”", "'“杏”'"),
    ],
)
def test_quoting_for_windows(word, quoted):
    assert quote_for_windows(word) == quoted


def test_this_systems_shell_reads_a_command_back():
    words = ["my leaves", r"C:\data\杏", "a&b (1)", "crop = 'tomato'", "D:\\my leaves\\", "7:2:1"]
    line = command_line(sys.executable, "-c", "import sys; print(ascii(sys.argv[1:]))", *words)
    assert subprocess.run(line, shell=True, capture_output=True, text=True).stdout.strip() == ascii(words)
