import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from bench.cli import main
from bench.datasets.phantom import Phantom, phantom
from bench.runs.data import TrainingData
from bench.runs.folder import RunFolder
from methods.interface import PIXELS, Runtime
from tests.small_models import write_models
from tests.support import IU, SMALL

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("BENCH_MIRROR", "unset://")  # so that no test can reach for NLM
        yield


@pytest.fixture(scope="session")
def runner():
    return TrainingData(phantom(SMALL), None, Runtime())


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    return write_models(tmp_path_factory.mktemp("models"))


@pytest.fixture
def task(runner, tmp_path):
    return runner.task(0, RunFolder(tmp_path / "run"), PIXELS)


@pytest.fixture
def fresh_task(task, tmp_path):
    """Makes copies of `task` that share no checkpoint."""
    return lambda name, **changes: replace(task, scratch=tmp_path / name, **changes)


@pytest.fixture
def small_phantom(monkeypatch):
    monkeypatch.setattr(Phantom, "sizes", SMALL)


@pytest.fixture(scope="session")
def annotation():
    return json.loads((IU / "annotation.json").read_text())


@pytest.fixture
def bench(capsys, tmp_path, monkeypatch):
    """Runs a command in `tmp_path`, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        capsys.readouterr()
        found = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert found == status, err
        return SimpleNamespace(out=out, err=err)

    return call


@pytest.fixture
def refused(bench):
    """Runs a command that must stop on bad input, and returns its one line of error."""

    def call(*arguments):
        lines = bench(*arguments, status=2).err.splitlines()
        assert [line for line in lines if line.startswith("error: ")] == lines[-1:]
        return lines[-1]

    return call
