import pytest

from metrics import InputError
from metrics.base.commands import command_digest, split_command


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"C:\py\python.exe D:\new\label.py", [r"C:\py\python.exe", r"D:\new\label.py"]),
        (r'"C:\My Files\a.exe" \\host\share', [r"C:\My Files\a.exe", r"\\host\share"]),
        ("run 'two words' --tag=#1", ["run", "two words", "--tag=#1"]),
    ],
)
def test_splitting_keeps_backslashes(text, expected):
    assert split_command(text, "the labeler") == expected


def test_an_empty_command_is_refused():
    with pytest.raises(InputError, match="the labeler's command is empty"):
        split_command(" ", "the labeler")


def test_a_digest_follows_files_by_content(tmp_path):
    for name, text in (("a", "same"), ("b", "same"), ("c", "other")):
        (tmp_path / name).write_text(text)
    for command in (["{}"], ["bash", "{}"], ["docker", "--rules={}"]):
        a, b, c = (command_digest([p.format(tmp_path / n) for p in command]) for n in "abc")
        assert a == b != c


def test_a_module_is_told_apart_by_its_environment():
    a, b = (command_digest([f"/{name}/bin/python", "-m", "labeler", "x" * 5000]) for name in "ab")
    assert a != b
