"""The examples that change a paper's method, and `init_from`."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from bench.ablations.ablation import for_subclass, load_ablation
from methods import Runtime
from methods.registry import find
from methods.toolkit import DCL, DCLNetwork, FixedGraph, KBAlign, KBAlignNetwork, KBBase
from metrics import InputError
from tests import support
from tests.support import ROOT

ENCODER = f"{ROOT}/docs/examples/own_encoder.py:VisionDCL"
LOSS = f"{ROOT}/docs/examples/own_loss.py:LabelledDCL"
GRAPH = f"{ROOT}/docs/examples/own_graph.py:CountedDCL"
SHORT = {"epochs": 1, "max_length": 8, "min_count": 1}


def weights(method):
    return method.network.state_dict()


def same(one, other, prefix=""):
    names = [name for name in weights(one) if name.startswith(prefix)]
    assert names
    return all(torch.equal(weights(one)[name], weights(other)[name]) for name in names)


def make_method(name, preset="tiny", init_from="", **changes):
    """`init_from` goes straight to the method, since these folders have no card."""
    method = support.make_method(name, preset, **changes)
    return type(method)(replace(method.config, init_from=str(init_from)), method.runtime)


def built(name, task, **changes):
    method = make_method(name, **SHORT | changes)
    method.batch = method.set_up(task).batch(np.arange(8))
    return method


def stop_at_step_four(task, done, total):
    if task == "training" and done == 4:
        raise KeyboardInterrupt


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "own"), [(ENCODER, {"cnn": "squeezenet1_1"}), (LOSS, {}), (GRAPH, {})]
)
def test_an_example_resumes_saves_and_loads(fresh_task, task, tmp_path, name, own):
    settings = SHORT | own | {"epochs": 2, "image_size": 32}
    whole, resumed = make_method(name, **settings), make_method(name, **settings)
    whole.train(fresh_task("whole"))
    broken = make_method(name, runtime=Runtime(progress=stop_at_step_four), **settings)
    with pytest.raises(KeyboardInterrupt):
        broken.train(fresh_task("broken"))
    resumed.train(fresh_task("broken"))
    assert same(whole, resumed)
    whole.save(tmp_path)
    loaded = make_method(name, **settings)
    loaded.load(tmp_path)
    assert json.dumps([vars(each) for each in loaded.generate(task.validation)]) == json.dumps(
        [vars(each) for each in whole.generate(task.validation)]
    )


@pytest.mark.parametrize("preset", ["tiny", "lite", "compact", "paper"])
def test_an_own_encoder_replaces_that_of_every_preset(preset):
    config = make_method(ENCODER, preset).config
    assert (config.encoder, config.tune_from, config.last_layer) == ("", "", "")


def test_the_encoder_example_trains_the_cnn_that_it_names(task):
    method = built(ENCODER, task, cnn="squeezenet1_1")
    method.network(method.batch)["loss"].backward()
    backbone = method.network.encoder.backbone
    assert type(backbone[3]).__name__ == "Fire"
    assert backbone[0].weight.grad.any()


def with_encoder(make):
    return type("Own", (KBBase,), {"make_encoder": lambda self, pretrained: make()})


@pytest.mark.parametrize(
    "changes", [{"freeze_encoder": True}, {"tune_from": "2", "last_layer": "2"}]
)
def test_cached_features_follow_an_own_encoders_code(task, tmp_path, changes):
    def features(activation):
        own = with_encoder(
            lambda: nn.Sequential(nn.Conv2d(3, 4, 8, 8), activation(), nn.Conv2d(4, 4, 1))
        )
        return built(own, task, runtime=Runtime(cache=tmp_path), **changes).batch.images

    assert not torch.equal(features(nn.ReLU), features(nn.Tanh))
    assert len(list(tmp_path.rglob("*.f16"))) == 2


def test_an_encoder_that_pools_or_is_missing_is_refused():
    with pytest.raises(InputError, match="leave out its pooling"):
        make_method(with_encoder(nn.Flatten)).check()
    with pytest.raises(InputError, match="encoder is empty"):
        make_method("dcl", encoder="").check()


def test_the_loss_example_adds_its_loss_and_nothing_else(task):
    def step(name, **changes):
        method = built(name, task, **changes)
        torch.manual_seed(0)
        losses = method.network(method.batch)
        losses["loss"].backward()
        return losses, method.network.fusion.weight.grad

    (plain, gradient), (off, same_gradient) = step("dcl"), step(LOSS, label_weight=0)
    assert off["loss"] == plain["loss"]
    assert torch.equal(gradient, same_gradient)
    losses, other_gradient = step(LOSS, label_weight=2)
    assert losses["label"] > 1
    torch.testing.assert_close(losses["loss"], plain["loss"] + losses["label"])
    assert not torch.equal(gradient, other_gradient)


def test_kb_align_takes_extra_losses_under_new_names(task):
    def losses(name):
        class Small(KBAlignNetwork):
            def extra_losses(self, features, batch):
                return {name: features.square().mean()}

        method = built(type("Own", (KBAlign,), {"Network": Small}), task)
        return method.network(method.batch)

    found = losses("size")
    rest = found["generation"] + 0.1 * (found["textual"] + found["label"])
    torch.testing.assert_close(found["loss"], rest + found["size"])
    with pytest.raises(InputError, match="extra loss label"):
        losses("label")


def test_a_replaced_layer_reaches_the_momentum_copy(task, tmp_path):
    class Deep(DCLNetwork):
        def __init__(self, config, *arguments):
            super().__init__(config, *arguments)
            self.fusion = nn.Sequential(self.fusion, nn.Tanh())

    method = built(type("Own", (DCL,), {"Network": Deep}), task)
    method.save(tmp_path)
    loaded = type(method)(method.config)
    loaded.load(tmp_path)
    assert same(method, loaded, "momentum.fusion.0")


def test_the_graph_example_grows_from_its_own_nodes_and_edges(task):
    method = make_method(GRAPH, node_names="synonyms", **SHORT)
    method.train(task)
    evidence = method.generate(task.validation.take([0]))[0].evidence
    names = [node["name"] for node in evidence["nodes"] if not node["added"]]
    assert names[:3] == ["[CLS]", "heart", "lung"]
    assert len(names) == 11 < len(evidence["nodes"])
    adjacency = method.network.fixed_adjacency[0]
    assert adjacency[names.index("effusion"), names.index("pleural")]
    assert not adjacency[names.index("effusion"), names.index("heart")]
    assert built(GRAPH, task, together=999).network.fixed_adjacency.sum() < adjacency.sum()


@pytest.mark.parametrize(
    ("parts", "fault"),
    [
        ((["Heart"],), "lower-case"),
        ((["heart", "heart"],), "distinct"),
        ((["heart"], ["hart"]), "hart"),
        ((["heart"], [], [("heart", "lung")]), "lung"),
        ((["heart"], [], ["heart"]), "pair"),
        (([f"node {number}" for number in range(40)],), "41 nodes"),
    ],
)
def test_a_faulty_graph_is_refused(task, parts, fault):
    with pytest.raises(InputError, match=fault):
        built(type("Own", (DCL,), {"make_graph": lambda self, task: FixedGraph(*parts)}), task)


def test_an_ablation_puts_a_subclass_in_the_rows_of_its_method(tmp_path):
    rows = [f'{{name = "{name}", method = "{name}"}}' for name in ("dcl_base", "dcl", "r2gen")]
    (tmp_path / "a.toml").write_text(f"rows = [{', '.join(rows)}]")
    ablation, entries = for_subclass(load_ablation(tmp_path / "a.toml"), find(LOSS), "tiny", "x")
    assert [entry.name for entry in entries] == ["LabelledDCL", "LabelledDCL", "r2gen"]
    assert [row.set for row in ablation.rows] == [
        {"graph": "none", "irc": False, "irm": False},
        {},
        {},
    ]
    for own, fault in ((LOSS, "a subclass of kb_align"), (with_encoder(None), "no parts")):
        with pytest.raises(InputError, match=fault):
            for_subclass(load_ablation("kb-size"), find(own), "tiny", "phantom")


@pytest.fixture
def source(fresh_task, tmp_path):
    """Trains a method, and saves it in the folder `from`."""

    def train(name, **changes):
        method = make_method(name, **SHORT | changes)
        method.train(fresh_task("source", seed=5))
        shutil.rmtree(tmp_path / "source")
        (tmp_path / "from").mkdir(exist_ok=True)
        method.save(tmp_path / "from")
        return method, tmp_path / "from"

    return train


def test_init_from_takes_the_weights_and_leaves_the_queues(source, task):
    old, folder = source("dcl")
    new, plain = built(LOSS, task, init_from=folder), built(LOSS, task)
    for part in ("encoder", "fusion", "decoder", "graph_", "report_encoder", "contrast.temp"):
        assert same(new, old, part), part
    for part in ("retrieval", "contrast.images", "contrast.reports", "label_head"):
        assert same(new, plain, part), part
    assert torch.equal(new.network.momentum["fusion"].weight, old.network.fusion.weight)
    queues = ["contrast.images", "contrast.reports", "momentum", "retrieval"]
    told = new.describe()["init_from"]
    assert (told["new"], told["unused"]) == (sorted([*queues, "label_head"]), queues)


def test_init_from_matches_words_entities_and_positions(source, task):
    old, folder = source("dcl")
    # As many words as before, but in another order.
    other = replace(task, reports=[text.replace("effusion", "tumor") for text in task.reports])
    new, plain = (built("dcl", other, max_length=12, init_from=path) for path in (folder, ""))
    here, there, fresh = weights(new), weights(old), weights(plain)
    assert len(new.vocabulary) == len(old.vocabulary)
    for name in (
        "decoder.embedding.words.weight",
        "decoder.head.3.bias",
        "graph_encoder.names.weight",
    ):
        own, theirs = (
            each.assets["entities"] if "names" in name else ["", *each.vocabulary.tokens]
            for each in (new, old)
        )
        assert own != theirs
        for row, word in enumerate(own):
            expected = there[name][theirs.index(word)] if word in theirs else fresh[name][row]
            assert torch.equal(here[name][row], expected), (name, word)
    assert torch.equal(
        here["decoder.embedding.positions"][:8], there["decoder.embedding.positions"]
    )
    note = f"1 of the {len(new.vocabulary)} rows of decoder.head.3"
    assert note in new.describe()["init_from"]["new"]


def test_a_base_model_starts_the_full_one(source, task):
    old, folder = source("kb_base")
    new = built("kb_align", task, init_from=folder)
    assert same(old, new)
    assert same(new, built("kb_align", task), "knowledge")


def test_a_knowledge_base_is_taken_only_under_the_same_rule(source, task):
    old, folder = source("kb_align")
    assert same(built("kb_align", task, init_from=folder), old)
    literal = built("kb_align", task, init_from=folder, kb_memory="literal")
    assert torch.equal(literal.network.knowledge.state, torch.eye(30, 64))


def test_an_encoder_is_taken_whole_and_its_cached_stem_follows(source, task, tmp_path):
    def cnn(depth):
        layers = [nn.Conv2d(3, 4, 8, 8), *(nn.Conv2d(4, 4, 1) for _ in range(depth))]
        return nn.Sequential(*layers)

    staged = {"tune_from": "1", "last_layer": "1", "runtime": Runtime(cache=tmp_path)}
    old, folder = source(own := with_encoder(lambda: cnn(1)), **staged)
    new = built(own, task, init_from=folder, **staged)
    assert torch.equal(new.batch.images, old._source(task.studies).get(np.arange(8)))
    deeper = built(with_encoder(lambda: cnn(2)), task, init_from=folder)
    assert deeper.describe()["init_from"]["new"] == ["encoder"]


def test_a_run_from_another_model_resumes(source, fresh_task):
    settings = SHORT | {"epochs": 2, "init_from": source("dcl_base")[1]}
    whole, resumed = make_method("dcl", **settings), make_method("dcl", **settings)
    whole.train(fresh_task("whole"))
    broken = make_method("dcl", runtime=Runtime(progress=stop_at_step_four), **settings)
    with pytest.raises(KeyboardInterrupt):
        broken.train(fresh_task("broken"))
    resumed.train(fresh_task("broken"))
    assert same(whole, resumed)


def test_init_from_refuses_what_does_not_fit(source, task, tmp_path):
    _, folder = source("dcl")
    with pytest.raises(InputError, match=r"no layer of the model in .* fits"):
        built("kb_base", task, init_from=folder, width=32, feedforward=32, freeze_encoder=True)
    with pytest.raises(InputError, match=r"not the folder of .* a neural method"):
        make_method("dcl", init_from=tmp_path).check()
    (folder / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="is damaged"):
        built("dcl", task, init_from=folder)


def test_an_ablation_file_cannot_consent_for_the_user(tmp_path):
    (tmp_path / "a.toml").write_text('rows = [{name="a", method="chat", set={allow_host="h"}}]')
    with pytest.raises(InputError, match="your consent"):
        load_ablation(tmp_path / "a.toml")
