"""Jin et al., "PromptMRG: diagnosis-driven prompts for medical report generation". A classifier
gives each finding a state, and the decoder writes from the image and a token for each state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from methods.interface import Task
from methods.neural.batches import ImageSource
from methods.neural.config import NeuralConfig
from methods.neural.decoder import transformer_decoder
from methods.neural.findings import FINDINGS, Calibration, plain_sentences
from methods.neural.method import NeuralMethod
from methods.neural.network import Batch, Component, Encoder, Encoding, Network, all_patches
from methods.wording import reading, rewrite, sentences
from metrics.base.errors import InputError
from metrics.base.settings import setting
from metrics.clinical.labels import NEGATIVE, POSITIVE, UNCERTAIN, Labeler, present

STATES = ("not mentioned", "absent", "uncertain", "present")
PRESENT = STATES.index("present")
_WORDINGS = 8  # of each finding, for recombining
_MOST_ADDED = 3
_OBEDIENCE_STUDIES = 300


@dataclass(frozen=True)
class PromptMRGConfig(NeuralConfig):
    """The settings of `PromptMRG`. The defaults train as the paper does."""

    label_weight: float = setting(4.0, "weight of the classifier's loss", 0)
    prompt: Literal["states", "present"] = setting(
        "states", "present tells the decoder only whether each finding is present"
    )
    recombine: float = setting(
        0.0, "share of training reports that get other reports' findings for their own", 0, 1
    )
    findings_first: bool = setting(
        False, "start a training report with its findings, and drop what denies them"
    )


def label_states(labeler: Labeler, reports: Sequence[str]) -> NDArray[np.int64]:
    """(reports, findings): positions in `STATES`."""
    labels = labeler.label(reports)[:, 1:]
    return np.select([labels == NEGATIVE, labels == UNCERTAIN, labels == POSITIVE], [1, 2, 3])


def recombined(task: Task, plain: Sequence[str]) -> list[str]:
    """Each training report with its findings replaced by random ones, in the words of `plain`.

    Only the prompt can tell the decoder which they are. They are drawn by the square root of their
    frequency, so that a rare finding gets many more reports than it has."""
    plain = [text for text in plain if reading(text) == (True, frozenset())]  # none that denies
    states = label_states(task.labeler, plain)
    alone = (states == PRESENT) & ((states > 1).sum(1, keepdims=True) == 1)
    wordings = {
        name: [plain[row] for row in np.flatnonzero(column)[:_WORDINGS]]
        for name, column in zip(FINDINGS, alone.T, strict=True)
        if column.any()
    }
    weights = np.sqrt(task.labels[:, 1:].sum(0) + 1)[alone.any(0)]
    random, reports = np.random.default_rng(task.seed), []
    for report in task.reports:
        order = np.argsort(random.exponential(1 / weights))  # a weighted draw without replacement
        names = np.array(list(wordings))[order[: random.integers(_MOST_ADDED) + 1]]
        reports.append(rewrite(report, {name: random.choice(wordings[name]) for name in names}))
    return reports


def findings_first(reports: Sequence[str], labeler: Labeler) -> list[str]:
    """With the sentences that state a finding at the start, in the order of the findings. There
    `max_length` cannot cut them off, nor can the search end a report before it has come to them.

    A sentence that denies one of them is dropped: from "the lungs are otherwise clear", a small
    decoder learns to call them clear beside any opacity."""
    texts = sorted({text for report in reports for text in sentences(report)})
    stated = label_states(labeler, texts) == PRESENT
    columns = {text: np.flatnonzero(row).tolist() for text, row in zip(texts, stated, strict=True)}
    ordered = []
    for parts in map(sentences, reports):
        first = sorted((text for text in parts if columns[text]), key=columns.__getitem__)
        names = {FINDINGS[column] for text in first for column in columns[text]}
        rest = [text for text in parts if not columns[text] and not names & _denied(text)]
        ordered.append(" ".join(first + rest))
    return ordered


def _denied(report: str) -> set[str]:
    return {name for text in sentences(report) for name in reading(text)[1]}


class PromptMRGNetwork(Network):
    """The network of `PromptMRG`."""

    not_inherited = ("prior", "offsets", "slopes", "threshold")
    prior: Tensor
    """(findings, states): the logarithm of each state's share of the training studies."""
    offsets: Tensor
    slopes: Tensor
    """(findings,): with `offsets`, these turn the classifier's log-odds into calibrated ones."""
    threshold: Tensor
    """The calibrated probability from which a finding is present, as chosen on validation."""
    override = 0.0
    """The setting `finding_threshold`, once training is over: it must not bear on the weights."""
    states: Tensor
    """(training studies, findings): what the classifier is to predict."""
    texts: Tensor
    """(2, training studies, max_length): each study's own report, and its recombined one."""
    lengths: Tensor
    prompts: Tensor
    """(2, training studies, findings): the states that those texts give."""

    def __init__(self, config: PromptMRGConfig, encoder: Encoder, views: int, words: int) -> None:
        super().__init__(config, encoder)
        self.config, width, count = config, config.width, len(FINDINGS)
        self.visual = nn.Sequential(nn.Linear(encoder.width, width), nn.LayerNorm(width))
        self.classifier = nn.Linear(views * encoder.width, count * len(STATES))
        for parameter in self.classifier.parameters():
            nn.init.zeros_(parameter)
        self.finding_tokens = nn.Embedding(count, width)
        self.state_tokens = nn.Embedding(len(STATES), width)
        self.probed = Component("prompt")
        self.decoder = transformer_decoder(config, words)
        self.register_buffer("prior", torch.zeros(count, len(STATES)))
        self.register_buffer("offsets", torch.zeros(count))
        self.register_buffer("slopes", torch.ones(count))
        self.register_buffer("threshold", torch.tensor(0.5))

    def look(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Visual tokens (B, views × patches, width), and the states' logits (B, findings, states).

        Adding the prior is logit adjustment: the classifier's own output is as if every state were
        equally common, so it learns what tells a rare finding apart, and not that it is rare."""
        features = self.features(images)
        balanced = self.classifier(features[:, :, 0].flatten(1)).float()
        logits = balanced.view(-1, *self.prior.shape) + self.prior
        return self.visual(all_patches(features)), logits

    def prompt(self, states: Tensor) -> Tensor:
        """As much of `states` as the decoder is told."""
        return states * (states == PRESENT) if self.config.prompt == "present" else states

    def memory(self, visual: Tensor, states: Tensor) -> Tensor:
        """The visual tokens, and then the prompt for `states` (B, findings)."""
        prompt = self.probed(self.finding_tokens.weight + self.state_tokens(states))
        return torch.cat([visual, prompt.to(visual.dtype)], dim=1)

    def encode(self, images: Tensor) -> Encoding:
        visual, logits = self.look(images)
        odds = logits[..., PRESENT] - logits[..., :PRESENT].logsumexp(-1)
        chances = (self.offsets + self.slopes * odds).sigmoid()
        is_present = chances >= (self.override or self.threshold)
        states = self.prompt(logits[..., :PRESENT].argmax(-1).masked_fill(is_present, PRESENT))
        healthy = (1 - chances[:, :-1]).prod(1, keepdim=True)  # the last is a device
        evidence = {"states": states, "odds": odds}
        return Encoding(self.memory(visual, states), torch.cat([healthy, chances], 1), evidence)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        config, rows = self.config, batch.rows
        visual, logits = self.look(batch.images)
        label = F.cross_entropy(logits.flatten(0, 1), self.states[rows].flatten().long())
        share = config.recombine if self.training else 0.0
        chosen = (torch.rand(len(rows), device=rows.device) < share).long(), rows
        mask = torch.arange(config.max_length, device=rows.device) < self.lengths[chosen][:, None]
        memory = self.memory(visual, self.prompt(self.prompts[chosen].long()))
        written = replace(batch, tokens=self.texts[chosen].long(), mask=mask)
        generation = self.generation_loss(memory, written)
        losses = {"generation": generation, "label": label}
        losses["loss"] = generation + config.label_weight * label
        return self._with_extra(losses, memory, batch)


class PromptMRG(NeuralMethod[PromptMRGConfig]):
    """The method `prompt_mrg`."""

    Config = PromptMRGConfig
    network: PromptMRGNetwork
    _epoch_seconds: ClassVar = {"lite": 0.0032, "compact": 0.0094}

    @classmethod
    def _own_preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        values: dict[str, Any] = {"bucket": 1}  # it trains on texts of its own, at one length
        if preset != "paper":
            values |= {"prompt": "present", "recombine": 0.4, "findings_first": True}
        return values

    def build(self, encoder: Encoder) -> PromptMRGNetwork:
        return PromptMRGNetwork(self.config, encoder, self.views, len(self.vocabulary))

    def initialise(self, task: Task) -> None:
        if task.validation_reports is None:
            raise InputError("prompt_mrg needs the task's validation_reports")
        config, vocabulary, count = self.config, self.vocabulary, len(task.reports)
        states = label_states(task.labeler, task.reports)
        states = np.where(task.labels[:, 1:], PRESENT, states.clip(max=PRESENT - 1))
        uses = np.eye(len(STATES))[states].sum(0) + 0.5
        self.network.prior.copy_(torch.tensor(uses / uses.sum(1, keepdims=True)).log())

        reports = [*task.reports, *recombined(task, plain_sentences(task.reports, vocabulary))]
        if config.findings_first:
            reports = findings_first(reports, task.labeler)
        texts, lengths = vocabulary.encode(reports, config.max_length)
        # A prompt says what is left of its report after the cut, and after rare words are lost.
        left = [vocabulary.decode(row[row > 0].tolist()) for row in texts]
        tables = {
            "states": states.astype(np.int8),
            "texts": texts.reshape(2, count, -1),
            "lengths": lengths.reshape(2, count),
            "prompts": label_states(task.labeler, left).astype(np.int8).reshape(2, count, -1),
        }
        for name, table in tables.items():
            self.network.register_buffer(name, torch.from_numpy(table), persistent=False)
        self._task = task

    def _validate(
        self, images: ImageSource, references: Sequence[str] | None
    ) -> tuple[list[str], float | None]:
        self._choose_threshold(self._task, images)  # so that an epoch is judged as it would write
        return super()._validate(images, references)

    def calibrate(self, task: Task) -> bool:
        images = self._source(task.validation)
        self._choose_threshold(task, images)
        self.network.override = self.config.finding_threshold
        self.assets["obedience"] = self._obedience(task.labeler, images)
        super().calibrate(task)
        return True

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.network.override = self.config.finding_threshold

    def explain(self, evidence: dict[str, Tensor]) -> dict[str, Any]:
        states = zip(FINDINGS, evidence["states"].tolist(), strict=True)
        return {"prompt": [f"{name}: {STATES[state]}" for name, state in states if state]}

    def describe(self) -> dict[str, Any]:
        threshold = self.network.override or self.network.threshold.item()
        own = {"prompt_threshold": round(threshold, 4), **self.assets["obedience"]}
        return super().describe() | own

    def _choose_threshold(self, task: Task, images: ImageSource) -> None:
        """Calibrate the classifier on validation, and take the threshold of best expected F1."""
        with self._evaluating():
            encoded = self._encoded(images, np.arange(len(images)))
            odds = torch.cat([encoding.evidence["odds"] for _, encoding in encoded])
        truth = present(task.labeler.label(task.validation_reports or []))[:, 1:]
        scores = odds.cpu().double().numpy()[..., None]
        fitted = Calibration.fit(scores, np.zeros_like(truth), truth, task.labels[:, 1:])
        self.network.offsets.copy_(torch.tensor(fitted.offsets))
        self.network.slopes.copy_(torch.tensor(fitted.weights)[:, 0])
        self.network.threshold.fill_(fitted.threshold)

    def _obedience(self, labeler: Labeler, images: ImageSource) -> dict[str, Any]:
        """Switch each finding on in turn in the validation studies' prompts. These are the shares
        of the reports that then state it, and of those that have a sentence which denies it."""
        rows = np.arange(0, len(images), -(-len(images) // _OBEDIENCE_STUDIES))
        stated, denied = np.zeros(len(FINDINGS)), 0
        with self._evaluating():
            for _, encoding in self._encoded(images, rows):
                visual = encoding.memory[:, : -len(FINDINGS)]
                for column, name in enumerate(FINDINGS):
                    states = encoding.evidence["states"].clone()
                    states[:, column] = PRESENT
                    reports = self._decode(self.network.memory(visual, states), "beam")
                    stated[column] += (label_states(labeler, reports)[:, column] == PRESENT).sum()
                    denied += sum(name in _denied(report) for report in reports)
        shares = stated / len(rows)
        return {
            "obedience": round(float(shares.mean()), 4),
            "obedience_by_finding": dict(zip(FINDINGS, shares.round(4).tolist(), strict=True)),
            "prompt_denied": round(denied / len(rows) / len(FINDINGS), 4),
        }
