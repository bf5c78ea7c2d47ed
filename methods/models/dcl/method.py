"""DCL and its base model: the knowledge and pretrained text that the network starts from."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from torch import Tensor

from methods.device import send
from methods.interface import Task
from methods.models.dcl.config import PRESETS, DCLConfig
from methods.models.dcl.graph import CHEST, EMPTY, LEVELS, RELATIONS, FixedGraph, fixed_graph
from methods.models.dcl.knowledge import training_knowledge
from methods.models.dcl.network import DCLNetwork
from methods.models.dcl.text import BertEmbedding, TextModel, TextShape, text_shape
from methods.models.dcl.triplets import check_sources
from methods.neural.decoder import Encoded
from methods.neural.inheritance import StoredModel
from methods.neural.method import NeuralMethod
from methods.neural.network import Encoder
from methods.neural.vocabulary import Vocabulary
from metrics.base.errors import InputError
from metrics.clinical.labels import present

_NOT_KEPT = "(kept with the run, and not in its model)"
Mask = NDArray[np.bool_]


class DCL(NeuralMethod[DCLConfig]):
    """The method `dcl`."""

    Config: ClassVar[type[DCLConfig]] = DCLConfig
    Network: ClassVar[type[DCLNetwork]] = DCLNetwork
    """The class that `build` makes."""
    _epoch_seconds: ClassVar = {"lite": 0.0050, "compact": 0.0128}
    network: DCLNetwork

    @classmethod
    def _learns_labels(cls, config: DCLConfig) -> bool:
        return False

    @classmethod
    def _own_preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        queue = {"queue_size": 65_536} if dataset == "mimic_cxr" else {}
        return {"label_smoothing": 0.1, "min_length": 1} | queue | PRESETS[preset]

    def make_graph(self, task: Task) -> FixedGraph:
        """Override it to replace the paper's fixed graph. It is called before training, and its
        result is saved with the model."""
        return CHEST

    def quoted_ids(self) -> list[str]:
        return [entry["id"] for entry in self.assets.get("reports", {}).values()]

    def _in_batch_losses(self) -> dict[str, str]:
        return {"matching": "irm=false"} if self.config.irm else {}

    def check(self) -> None:
        if self.config.graph == "dynamic":
            check_sources(self.config)
        super().check()
        self._text_model()

    def prepare(self, task: Task) -> None:
        config = self.config
        self._text = self._text_model()
        if self._text is None:
            super().prepare(task)
        else:
            self.vocabulary, self._pieces = Vocabulary.of_pieces(
                task.reports, config.min_count, self._text.tokenizer
            )
        self.assets["text_shape"] = asdict(text_shape(config, self._text))
        graph = CHEST if config.graph == "none" else self.make_graph(task)
        if graph != CHEST:
            self.assets["graph"] = asdict(graph)
        self.assets["entities"] = graph.names
        self.assets["retrievable"] = len(task.ids) if config.rebuild_queue else config.queue_size
        if config.graph == "dynamic":
            if (size := len(graph.names)) > config.max_nodes:
                raise InputError(f"the fixed graph has {size} nodes, so --set max_nodes above that")
            cache = self.runtime.cache
            assets, self._triplets = training_knowledge(config, task, cache, graph.names)
            self.assets |= assets

    def build(self, encoder: Encoder) -> DCLNetwork:
        self._graph = FixedGraph(**self.assets["graph"]) if "graph" in self.assets else CHEST
        network = self.Network(
            self.config,
            encoder,
            TextShape(**self.assets["text_shape"]),
            len(self.vocabulary),
            self.views,
            len(self.assets["entities"]),
            self.assets["retrievable"],
            fixed_graph(self._graph),
        )
        network.copy_for_momentum()  # here, since a subclass may have replaced what is copied
        return network

    @torch.no_grad()
    def initialise(self, task: Task) -> None:
        network, text = self.network, self._text
        if text is not None and self.config.text_pretrained:
            for module in network.modules():
                if isinstance(module, BertEmbedding):
                    module.words.weight.copy_(text.word_vectors(self._pieces))
            if self.config.graph != "none":
                network.graph_encoder.names.weight.copy_(text.name_vectors(self.assets["entities"]))
            if self.config.text_use == "encoder" and hasattr(network, "report_encoder"):
                text.start(network.report_encoder)
        self._text = None
        network.copy_for_momentum()
        if network.dynamic:
            owners = (self.config.exclude == "patient" and task.patients) or task.study_ids
            numbers = {owner: i for i, owner in enumerate(dict.fromkeys(owners))}
            studies = torch.tensor([numbers[owner] for owner in owners])
            network.register_buffer("training_studies", studies, persistent=False)
            network.register_buffer("training_triplets", self._triplets, persistent=False)

    def _inherit(self, source: StoredModel) -> None:
        super()._inherit(source)
        self.network.copy_for_momentum()

    def _named_rows(self, source: StoredModel) -> dict[str, tuple[list[str], list[str]]]:
        entities = self.assets["entities"], source.facts["assets"].get("entities", [])
        return super()._named_rows(source) | {"graph_encoder.names": entities}

    def train(self, task: Task) -> None:
        super().train(task)
        if task.validation_reports and (self.network.dynamic or self.config.irm):
            with self._evaluating():
                self.assets["diagnostics"] = self._diagnose(task, task.validation_reports)
        if self.network.dynamic:
            self.assets["reports"] = {
                str(row): {"id": task.ids[row]}
                for row in sorted(set(self.network.retrieval.rows.tolist()) - {EMPTY})
            }

    def explain(self, evidence: dict[str, Tensor]) -> dict[str, Any] | None:
        if not evidence:
            return None
        base = len(self._graph.names)
        entities = self.assets["entities"]
        names = [entities[i] for i in evidence["entities"].tolist() if i != EMPTY]
        triplets = dict.fromkeys(
            (entities[subject], RELATIONS[relation], entities[target])
            for subject, relation, target in evidence["triplets"].tolist()
            if subject != EMPTY
        )
        added = evidence["adjacency"].triu(1)
        added[:base, :base] &= ~self.network.get_buffer("fixed_adjacency")[0].cpu()
        found = [
            self.assets["reports"][str(row)] for row in evidence["rows"].tolist() if row != EMPTY
        ]
        return {
            "retrieved": [
                {"report": self.quotes.get(each["id"], _NOT_KEPT)} | each for each in found
            ],
            "nodes": [
                {"name": name, "level": LEVELS[level], "added": slot >= base}
                for slot, (name, level) in enumerate(
                    zip(names, evidence["levels"].tolist(), strict=False)
                )
            ],
            "added_edges": [[names[a], names[b]] for a, b in added.nonzero().tolist()],
            "triplets": [list(each) for each in triplets if {each[0], each[2]} <= set(names)],
        } | ({"fixed_edges": self._graph.edges} if "graph" in self.assets else {})

    def describe(self) -> dict[str, Any]:
        return (
            super().describe()
            | self.assets.get("knowledge", {})
            | self.assets.get("diagnostics", {})
        )

    def _diagnose(self, task: Task, reports: Sequence[str]) -> dict[str, float]:
        """Whether retrieval and matching work on validation, which has these `reports`."""
        network, source, size = self.network, self._source(task.validation), self.config.batch_size
        texts = self.vocabulary.encode(reports, self.config.max_length)
        retrieved, matching = [], []
        for rows in np.split(np.arange(len(source)), range(size, len(source), size)):
            encoding = network.encode(source.get(rows))
            if network.dynamic:
                retrieved.append(encoding.evidence["rows"].cpu().numpy())
            if self.config.irm:
                # The wrong report is half the split away, where it is unlikely to be the patient's.
                pairs = rows, (rows + len(reports) // 2) % len(reports)
                odds = [_match(network, encoding.memory, texts, each) for each in pairs]
                matching.append(np.stack(odds, 1))
        found: dict[str, float] = {}
        if retrieved:
            stored = network.retrieval.rows[network.retrieval.rows != EMPTY].cpu().numpy()
            truth = present(task.labeler.label(reports))[:, 1:]
            found |= precision(np.concatenate(retrieved), stored, task.labels[:, 1:], truth)
        if matching:
            scores = np.concatenate(matching)
            found["matching_auc"] = roc_auc_score([1, 0] * len(scores), scores.ravel())
        return {name: round(float(value), 3) for name, value in found.items()}

    def _text_model(self) -> TextModel | None:
        return None if self.config.text_use == "none" else TextModel(self.config)


class DCLBase(DCL):
    """The method `dcl_base`: `DCL` with its graph and both of its added losses off."""

    _epoch_seconds: ClassVar = {"lite": 0.0027, "compact": 0.0091}

    @classmethod
    def preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        return super().preset(preset, dataset) | {"graph": "none", "irc": False, "irm": False}


def precision(
    retrieved: NDArray[Any], stored: NDArray[Any], training: Mask, truth: Mask
) -> dict[str, float]:
    """Of the findings in the reports that a study retrieves, the share that it has; and that share
    if it drew its reports blindly from those `stored`. Empty if no finding is retrieved."""
    offered = (training[retrieved] & (retrieved != EMPTY)[..., None]).sum(1)
    if not offered.any():
        return {}
    blind = training[stored].sum(0)
    return {
        "retrieval_precision": (offered * truth).sum() / offered.sum(),
        "retrieval_chance": blind @ truth.mean(0) / blind.sum(),
    }


def _match(network: DCLNetwork, visual: Tensor, texts: Encoded, rows: NDArray[Any]) -> NDArray[Any]:
    """IRM's log-odds that each image goes with the report at its place in `rows`."""
    ids, lengths, device = texts[0][rows], texts[1][rows], str(visual.device)
    tokens = send(ids[:, : lengths.max()].astype(np.int64), device)
    mask = send(np.arange(lengths.max()) < lengths[:, None], device)
    logits = network.matching(network.report_encoder(tokens, mask, visual)).float()
    return torch.diff(logits)[:, 0].cpu().numpy()
