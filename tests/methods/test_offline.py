"""What is in the Hugging Face cache loads without one request, though HF_HUB_OFFLINE is unset."""

import pytest
import torch
from safetensors.torch import load_file

from methods.vision.encoders import Conventions, ImageEncoder
from metrics import InputError
from metrics.base import hub
from metrics.base.hub import bare_model
from tests.methods.conftest import ReachedForTheNetwork
from tests.small_models import cache_as
from tests.support import make_method


@pytest.mark.parametrize(
    ("name", "folder", "absent"),
    [
        ("someone/vit", "vit", None),
        ("google/vit-base-patch16-224", "vit", "preprocessor_config.json"),
        ("timm/test_resnet.r160_in1k", "timm", "config.json"),
    ],
)
def test_a_cached_encoder_needs_no_network(models, hub_cache, name, folder, absent):
    snapshot = cache_as(name, models / folder, hub_cache)
    if absent:
        (snapshot / absent).unlink()
    images = torch.rand(2, 64, 64)
    expected = ImageEncoder(str(models / folder), True, 64, 2).eval()(images)
    assert torch.equal(ImageEncoder(name, True, 64, 2).eval()(images), expected)
    assert ImageEncoder(name, False, 64, 2).width == expected.shape[-1]


def test_a_cached_bert_needs_no_network_with_older_weights_too(models, hub_cache):
    snapshot = cache_as("someone/bert", models / "bert", hub_cache)
    weights = load_file(snapshot / "model.safetensors")
    torch.save(weights, snapshot / "pytorch_model.bin")  # as SciBERT has them
    (snapshot / "model.safetensors").unlink()
    method = make_method("dcl", text_model="someone/bert", text_use="encoder", text_pretrained=True)
    found = method._text_model().bert.embeddings.word_embeddings.weight
    assert torch.equal(found, weights["embeddings.word_embeddings.weight"])


def test_weights_in_shards_need_no_network_once_all_are_there(models, hub_cache, tmp_path):
    model = bare_model(str(models / "dinov2"), True)
    model.save_pretrained(tmp_path / "shards", max_shard_size="100KB")
    cache_as("someone/shards", tmp_path / "shards", hub_cache)
    found = bare_model("someone/shards", True)
    torch.testing.assert_close(found.state_dict(), model.state_dict())
    assert hub.is_downloaded("someone/shards")


@pytest.mark.parametrize("lost", ["model-00002*", "*.index.json"])
def test_an_interrupted_download_of_shards_goes_on(models, hub_cache, monkeypatch, lost):
    snapshot = cache_as("someone/bert", models / "bert", hub_cache)
    model = bare_model(str(models / "bert"), True)
    (snapshot / "model.safetensors").unlink()
    model.save_pretrained(snapshot, max_shard_size="20KB")
    assert hub.model_folder("someone/bert") == snapshot
    next(snapshot.glob(lost)).unlink()
    assert not hub.is_downloaded("someone/bert")
    with pytest.raises(ReachedForTheNetwork):
        hub.model_folder("someone/bert")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(FileNotFoundError, match="lacks weights of someone/bert"):
        hub.model_folder("someone/bert")


def test_a_normalisation_that_is_not_cached_is_never_guessed(models, hub_cache, monkeypatch):
    snapshot = cache_as("someone/dinov2", models / "dinov2", hub_cache)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"preprocessor_config\.json is not in the cache"):
        ImageEncoder("someone/dinov2", True, 64, 2)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    known_absent = snapshot.parent.parent / ".no_exist" / snapshot.name
    known_absent.mkdir(parents=True)
    for file in ("preprocessor_config.json", "processor_config.json"):
        (known_absent / file).touch()
    assert ImageEncoder("someone/dinov2", True, 64, 2).conventions == Conventions()


def test_scoring_models_go_to_the_device_of_the_run(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    for device in ("cpu", "cuda:1"):
        with hub.scoring_on(device):
            assert hub.device() == device
    assert hub.device() == "cuda"
