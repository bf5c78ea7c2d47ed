import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from bench.datasets.image_cache import in_memory
from methods import Runtime
from methods.models.dcl.graph import FIXED_NODES
from methods.neural.vocabulary import Vocabulary
from methods.vision.encoders import ImageEncoder
from methods.vision.features import FrozenFeatures
from metrics import InputError
from metrics.base.hub import bare_model
from tests.support import make_method


@pytest.mark.parametrize("name", ["vit", "dinov2", "resnet", "timm"])
def test_encoders_load_their_weights_from_a_folder(models, name):
    def encode(pretrained):
        return ImageEncoder(str(models / name), pretrained, 64, 2).eval()(images)

    images = torch.rand(3, 2, 64, 64)
    tokens = encode(True)
    assert tokens.shape[:3] == (3, 2, 5)
    assert torch.equal(encode(True), tokens)
    assert not torch.allclose(encode(False), tokens)


def test_missing_weights_are_an_error_that_names_the_setting(models, tmp_path):
    broken = shutil.copytree(models / "dinov2", tmp_path / "broken")
    weights = load_file(broken / "model.safetensors")
    del weights["layernorm.weight"]
    save_file(weights, broken / "model.safetensors")
    for changes, message in [
        ({"encoder": broken, "encoder_pretrained": True}, "--set encoder=.* lacks 1 weights"),
        ({"encoder": tmp_path / "absent"}, "--set encoder="),
        ({"encoder": models / "vit", "image_size": 32}, "--set image_size="),
        ({"text_use": "encoder", "text_model": tmp_path / "absent"}, "--set text_model="),
        ({"text_use": "encoder", "text_model": models / "vit"}, "needs a BERT"),
    ]:
        with pytest.raises(InputError, match=message):
            make_method("dcl", **changes).check()


def test_the_report_encoder_starts_as_the_pretrained_bert(models, task):
    method = make_method(
        "dcl", text_model=models / "bert", text_use="encoder", text_pretrained=True
    )
    batch, network = method.set_up(task).batch(np.arange(5)), method.network.eval()
    bert = bare_model(str(models / "bert"), True).eval()
    ids = torch.tensor([3, *method._pieces])[batch.tokens]
    ids[:, 0] = 2
    expected = bert(ids, attention_mask=batch.mask.long()).last_hidden_state[:, 0]
    for encoder in (network.report_encoder, network.momentum["report_encoder"]):
        torch.testing.assert_close(encoder(batch.tokens, batch.mask), expected)
    heart = network.graph_encoder.names.weight[FIXED_NODES.index("heart")]
    assert torch.equal(heart, bert.embeddings.word_embeddings.weight[8])


def test_word_pieces_join_up_again(models):
    from transformers import AutoTokenizer

    report = "the right-sided café side heart ."
    tokenizer = AutoTokenizer.from_pretrained(models / "bert")
    vocabulary, _ = Vocabulary.of_pieces([report], 1, tokenizer)
    (row,), (length,) = vocabulary.encode([f"{report} unseen"], 40)
    assert length > len(report.split()) + 3
    assert Vocabulary(vocabulary.tokens).decode(row[1 : length - 1]) == f"{report} <unk>"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dcl", "kb_align"])
@pytest.mark.parametrize("preset", ["lite", "paper"])
def test_the_larger_presets_train_and_reload(models, task, tmp_path, name, preset):
    changes = {"encoder": models / "vit", "image_size": 64, "epochs": 1, "max_length": 6}
    changes |= {"width": 48, "feedforward": 32} | (
        {"text_model": models / "bert"} if name == "dcl" else {}
    )
    method = make_method(name, preset, Runtime(cache=tmp_path), **changes)
    method.train(task)
    method.save(tmp_path)
    copy = make_method(name, preset, **changes)
    copy.load(tmp_path)
    assert copy.generate(task.validation) == method.generate(task.validation)
    start = bare_model(str(models / "vit"), True).layernorm.weight
    encoder = copy.frozen.encoder if preset == "lite" else copy.network.encoder
    assert torch.equal(encoder.backbone.layernorm.weight, start) == (preset == "lite")


def test_features_are_cached_by_pixels_and_weights(models, task, tmp_path):
    steps = []

    def features(studies, **changes):
        config = make_method("nearest", encoder=models / "dinov2", **changes).config
        steps.clear()
        runtime = Runtime(cache=tmp_path, progress=lambda *step: steps.append(step))
        return np.array(FrozenFeatures(config, runtime).of(studies))

    first = features(task.validation, encoder_pretrained=True)
    assert steps
    assert np.array_equal(features(task.validation, encoder_pretrained=True), first)
    assert not steps
    assert not np.array_equal(features(task.validation), first)
    darker = in_memory(task.validation.images(slice(None)) // 2)
    assert not np.array_equal(features(darker, encoder_pretrained=True), first)


def test_a_model_refuses_a_frozen_encoder_that_has_changed(models, task, tmp_path):
    method = make_method("nearest", encoder=models / "dinov2", encoder_pretrained=True)
    method.train(task)
    method.save(tmp_path)
    with pytest.raises(InputError, match="no longer has the weights"):
        make_method("nearest", encoder=models / "dinov2").load(tmp_path)


@pytest.mark.parametrize(
    ("name", "encoder", "changes"),
    [
        ("kb_base", "vit", {"epochs": 1, "max_length": 5}),
        ("kb_base", "timm", {"epochs": 1, "max_length": 5, "freeze_encoder": True}),
        ("consensus", "dinov2", {"tuned_size": 32, "tuned_epochs": 1}),
    ],
)
def test_a_model_needs_no_folder_of_its_machine(models, task, tmp_path, name, encoder, changes):
    source = shutil.copytree(models / encoder, tmp_path / "private")
    config = json.loads((source / "config.json").read_text())
    (source / "config.json").write_text(json.dumps(config | {"_name_or_path": str(source)}))
    keys = ["encoder", "tuned_encoder"] if name == "consensus" else ["encoder"]
    method = make_method(name, encoder_pretrained=True, **changes, **dict.fromkeys(keys, source))
    method.train(task)
    (folder := tmp_path / "model").mkdir()
    method.save(folder)
    shutil.rmtree(source)
    assert not [f for f in folder.rglob("*.*") if b"private" in f.read_bytes()]
    copy = make_method(name, encoder_pretrained=True, **changes, **dict.fromkeys(keys, "private"))
    copy.load(folder)
    assert copy.generate(task.validation) == method.generate(task.validation)
