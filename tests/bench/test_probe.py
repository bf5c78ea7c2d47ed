import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from bench.datasets.phantom import phantom
from bench.probe import contrasts, pooled_auc
from methods.neural.probing import Prober
from methods.neural.vocabulary import Vocabulary
from metrics import LABELS, load_labeler
from tests.support import make_method

pytestmark = pytest.mark.usefixtures("small_phantom")
QUICK = ("--metrics", "bleu", "--no-constant")
PLUG_IN = """
from methods.toolkit import Component, Encoding, Network, NeuralMethod, transformer_decoder
from torch import nn

class Net(Network):
    def __init__(self, config, encoder, words):
        super().__init__(config, encoder)
        self.project = nn.Linear(encoder.width, config.width)
        self.decoder = transformer_decoder(config, words)
        self.used, self.ignored = Component("used"), Component("ignored")

    def encode(self, images):
        tokens = self.project(self.features(images).flatten(1, 2))
        return Encoding(self.used(tokens) + 0 * self.ignored(tokens))

class Mine(NeuralMethod):
    def build(self, encoder):
        return Net(self.config, encoder, len(self.vocabulary))
"""


def probed(bench, tmp_path, method, *settings, named=()):
    bench("run", "--methods", method, *QUICK, *(f"--set={each}" for each in settings))
    return json.loads(bench("probe", next(tmp_path.glob("runs/*-seed0")), *named, "--json").out)


@pytest.mark.slow
def test_a_used_component_is_told_from_an_ignored_one(bench, tmp_path):
    (tmp_path / "mine.py").write_text(PLUG_IN)
    settings = ("epochs=25", "warmup_steps=2", "min_count=1", "max_length=20", "min_distinct=4")
    found = probed(bench, tmp_path, "mine.py:Mine", *settings, named=("--method", "mine.py:Mine"))
    image, used, ignored = (found["components"][name] for name in ("image", "used", "ignored"))
    assert used["reports_changed"] > 0.5
    assert used["swap"]["cider"] == image["swap"]["cider"]
    assert used["swap"]["log_likelihood"]["value"] != 0
    assert used["mean"]["finding_auc"]["value"] == pytest.approx(
        0.5 - found["unchanged"]["finding_auc"]["value"]
    )
    assert {s["value"] for way in ("swap", "mean") for s in ignored[way].values()} == {0}
    (record,) = map(json.loads, (p.read_text() for p in tmp_path.glob("runs/*/result.json")))
    assert found["unchanged"]["cider"]["value"] == record["validation"]["metrics"]["cider"]["value"]


@pytest.mark.parametrize(
    ("method", "names"),
    [("dcl", ["graph"]), ("kb_align", ["knowledge_base"]), ("kb_base", [])],
)
def test_each_method_declares_its_components(method, names, task):
    model = make_method(method, max_length=12, dropout=0, label_smoothing=0, bucket=1)
    batch = model.set_up(task).batch(np.arange(6), training=False)
    prober = Prober(model, task.studies.take(slice(6)), task.reports[:6], [], [])
    likelihoods = prober.unchanged().likelihoods
    assert list(prober.values) == ["image", *names]
    loss = model.network.generation_loss(model.network.encode(batch.images).memory, batch)
    assert -likelihoods.sum() / batch.mask[:, 1:].sum().item() == pytest.approx(loss.item())
    for name in prober.values:
        assert prober.swapped(name, np.arange(6)).likelihoods == pytest.approx(likelihoods)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "changes"), [("constant", False), ("random", True)])
def test_a_method_without_a_network_has_its_image_probed(bench, tmp_path, method, changes):
    found = probed(bench, tmp_path, method)
    assert (found["components"]["image"]["reports_changed"] > 0) == changes
    assert "image, swapped" in bench("probe", next(tmp_path.glob("runs/*-seed0"))).out


def test_the_auc_is_scikit_learns_and_pools_by_pairs():
    random = np.random.default_rng(0)
    truth = random.random((40, 2)) < [0.2, 0.5]
    scores, weights = (truth + random.normal(size=(40, 2))).round(1), random.integers(3, size=40)
    areas = [roc_auc_score(truth[:, i], scores[:, i], sample_weight=weights) for i in (0, 1)]
    pairs = (weights @ truth) * (weights @ ~truth)
    assert pooled_auc(scores, truth, weights[None]) == pytest.approx(
        np.average(areas, weights=pairs)
    )


def test_contrasts_are_the_training_reports_own_sentences():
    found = {LABELS[c.label]: c for c in contrasts(phantom((200, 1, 1)).tokenised, load_labeler())}
    effusion = found["Pleural Effusion"]
    assert effusion.stated.startswith(("an effusion", "pleural effusion layers"))
    assert effusion.denied in ("no effusion is found .", "both bases are free of effusion .")


def test_a_loaded_vocabulary_spells_words_in_pieces_again():
    loaded = Vocabulary(["<unk>", "@@-", "@@sided", "@@s", "right", "rib"])
    spelt = loaded.with_spellings(["right-sided", "ribs", "other"])
    ids, lengths = spelt.encode(["right-sided ribs other"], 10)
    assert spelt.decode(ids[0, 1 : lengths[0] - 1]) == "right-sided ribs <unk>"
