from dataclasses import dataclass

import pytest
from huggingface_hub import constants

from metrics.base.hub import revisions
from metrics.base.settings import Config, setting

COMMIT = "0123456789abcdef0123456789abcdef01234567"


@dataclass(frozen=True)
class Models(Config):
    image: str = setting("builtin", "", weights=True)
    text: str = setting("", "", weights=True)


@pytest.fixture
def download(tmp_path, monkeypatch):
    """Leaves in an empty hub cache what a download of one file would."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))

    def call(name, file):
        folder = tmp_path / f"models--{name.replace('/', '--')}"
        for commit in ("f" * 40, COMMIT):
            (folder / "snapshots" / commit).mkdir(parents=True)
            (folder / "snapshots" / commit / file).write_text("")
        (folder / "refs").mkdir()
        (folder / "refs" / "main").write_text(COMMIT)

    return call


@pytest.mark.parametrize("name", ["timm/resnet18.a1_in1k", "timm/resnet18"])
def test_each_cached_model_gives_the_commit_of_its_main_branch(download, name):
    download("timm/resnet18.a1_in1k", "model.safetensors")
    download("some/bert", "config.json")
    assert revisions(Models(name, "some/bert")) == {name: COMMIT, "some/bert": COMMIT}


@pytest.mark.parametrize("name", ["builtin", "not/cached", "timm/none", "a/b/c d", "\0", "x" * 999])
def test_anything_else_is_left_out(download, name):
    download("builtin", "config.json")
    assert revisions(Models(name)) == {}


def test_a_folder_is_not_taken_for_the_hub_model_of_its_name(download, tmp_path, monkeypatch):
    download("some/bert", "config.json")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "some" / "bert").mkdir(parents=True)
    assert revisions(Models(text="some/bert")) == {}
