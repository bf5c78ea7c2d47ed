from dataclasses import dataclass

from methods import Config, setting


@dataclass(frozen=True)
class Before(Config):
    model: str = setting("", "weights", weights=True)


@dataclass(frozen=True)
class After(Before):
    depth: int = setting(2, "layers", added=True)


def test_an_added_setting_counts_only_when_it_is_changed():
    assert After().identity() == Before().identity() == {"model": ""}
    assert After(depth=3).identity() == {"model": "", "depth": 3}


def test_a_folder_counts_by_its_content_and_not_its_place(tmp_path):
    (folder := tmp_path / "one").mkdir()
    (folder / "weights").write_text("a")
    first = Before(str(folder)).identity()
    (folder / ".DS_Store").write_text("view settings")
    folder = folder.rename(tmp_path / "two")
    assert Before(str(folder)).identity() == first
    (folder / "weights").write_text("b")
    assert Before(str(folder)).identity() != first


def test_a_hub_name_counts_as_it_is_written():
    assert Before("some/model").identity() == {"model": "some/model"}
    assert Before("some/model").weights() == {"model": "some/model"}
    assert Before().weights() == {}


def test_a_file_under_the_home_folder_counts_by_its_content(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class WithFile(Config):
        table: str = setting("", "A file.", file=True)

    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a.txt").write_text("one")
    assert WithFile("~/a.txt").identity() == WithFile(str(tmp_path / "a.txt")).identity()
