import pytest
from huggingface_hub import constants

from metrics.learned import base
from tests.metrics.learned.models import write_bert


@pytest.fixture(autouse=True)
def offline_with_a_new_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    base._in_use.clear()  # a model that another test left behind has its vectors still


@pytest.fixture
def empty_hub(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    write_bert(folder)
    return folder


@pytest.fixture
def encoded(monkeypatch):
    """How many texts each call of a BERT got."""
    from transformers import BertModel

    sizes, forward = [], BertModel.forward

    def counted(self, input_ids, **more):
        sizes.append(len(input_ids))
        return forward(self, input_ids, **more)

    monkeypatch.setattr(BertModel, "forward", counted)
    return sizes
