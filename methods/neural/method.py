"""A method made of a `Network`, the shared training loop and the shared beam search."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from typing_extensions import TypeVar

from methods.device import precision
from methods.interface import Method, Prediction, Runtime, Studies, Task
from methods.neural.batches import ImageSource, TrainingData, tuned_source, warm_stem
from methods.neural.config import CRITICAL, NeuralConfig, neural_preset
from methods.neural.critical import Reward, SelfCritical, stage_config, training_reward
from methods.neural.decoder import own_likelihoods
from methods.neural.findings import Calibration, FindingsWriter, Phrasebook, Reader, beliefs
from methods.neural.inheritance import StoredModel, inherit
from methods.neural.network import Encoder, Encoding, Network, joined
from methods.neural.search import beam_search, least_risky, sample
from methods.neural.vocabulary import Vocabulary
from methods.tensors import load_weights, save_weights
from methods.training import distributed
from methods.training.checkpoint import Position
from methods.training.loop import Trainer, score_reports
from methods.vision.encoders import Conventions, saved_source
from methods.vision.features import FrozenFeatures, Standardise
from methods.vision.frontal import chosen_views
from methods.vision.tuning import tuned_encoder, tuning_precision
from metrics.base.errors import InputError
from metrics.base.files import read_json
from metrics.base.storage import convert, load_arrays, save_arrays, write_json
from metrics.clinical.labels import LABELS, present
from metrics.core.metric import Unavailable
from metrics.text.protocols import frequent_words
from metrics.text.similarity import Similarity

_log = logging.getLogger(__name__)

_DECODE_ROWS, _GPU_DECODE_ROWS = 384, 2048  # studies × beams
_IMAGE_BATCH = 128
_CPU_IMAGE_BATCH = 16  # a large encoder's activations for a whole decoding batch take gigabytes
_FINDINGS_FILE = "findings.json"


NeuralConfigT = TypeVar("NeuralConfigT", bound=NeuralConfig, default=Any)


class NeuralMethod(Method[NeuralConfigT]):
    """An encoder-decoder method. A subclass defines `build`, and inherits the presets, training,
    resuming, saving and decoding. It takes `config` and `runtime` as `Method` does.
    """

    Config: ClassVar[type[NeuralConfig]] = NeuralConfig
    distributed = True
    _epoch_seconds: ClassVar[dict[str, float]] = {}
    """For each preset, one core's seconds for an image in an epoch, roughly."""

    network: Network
    vocabulary: Vocabulary
    similarity: Similarity
    views: int
    assets: dict[str, Any]
    """JSON values that `build` needs beside the config; saved with the weights."""
    frozen: FrozenFeatures | None = None
    findings: FindingsWriter | None = None

    @abstractmethod
    def build(self, encoder: Encoder) -> Network:
        """The untrained network, from `config`, `vocabulary`, `views` and `assets` alone."""

    def make_encoder(self, pretrained: bool) -> nn.Module:
        """Override it to use an image encoder of your own, in every preset. It maps images
        (B, 3, side, side), normalised as for ImageNet, to (B, channels, rows, columns) or
        (B, tokens, channels). Load no weights unless `pretrained`."""
        raise InputError("the setting encoder is empty; name a hub model, a folder, or builtin")

    def prepare(self, task: Task) -> None:
        """Before `build`, in training only: set `vocabulary` and fill `assets`."""
        self.vocabulary = Vocabulary.of_words(task.reports, self.config.min_count)

    def initialise(self, task: Task) -> None:
        """After `build`, in training only: give `network` its starting weights and tables."""

    def explain(self, evidence: dict[str, Tensor]) -> dict[str, Any] | None:
        """One study's `Encoding.evidence` as JSON values."""
        return {name: value.tolist() for name, value in evidence.items()} or None

    @classmethod
    def preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        values = neural_preset(preset, dataset) | cls._own_preset(preset, dataset)
        if cls.make_encoder is not NeuralMethod.make_encoder:  # it has none of a ResNet's layers
            values |= {"encoder": "", "tune_from": "", "last_layer": "", "shift": 0}
        return values

    @classmethod
    def _own_preset(cls, preset: str, dataset: str) -> dict[str, Any]:
        """A built-in method's changes to what all neural methods share."""
        return {}

    @classmethod
    def reads_labels(cls, config: NeuralConfigT, training_only: bool = False) -> bool:
        decodes = config.decoding == "findings" and not training_only
        # A plug-in's metric may read labels too.
        rewards = any(entry.name == "ce" or entry.code for entry in config.reward_entries())
        return decodes or rewards or config.selects_by_labels or cls._learns_labels(config)

    @classmethod
    def _learns_labels(cls, config: NeuralConfigT) -> bool:
        """Whether a loss may read `Batch.labels`."""
        return True

    @classmethod
    def precision(cls, config: NeuralConfigT, device: str) -> str:
        return tuning_precision(device, config.cpu_bf16 and not config.freeze_encoder)

    @classmethod
    def cpu_seconds(cls, config: NeuralConfigT, preset: str) -> float | None:
        seconds = cls._epoch_seconds.get(preset)
        return seconds and seconds * (config.epochs + 4 * config.critical_epochs)

    @classmethod
    def first_stage(cls, config: NeuralConfigT) -> NeuralConfigT | None:
        return replace(config, critical_epochs=0) if config.critical_epochs else None

    def _in_batch_losses(self) -> dict[str, str]:
        """The losses that take their negatives from the batch, each with the `KEY=VALUE` that
        switches it off."""
        return {}

    def check(self) -> None:
        self._check_negatives()
        tuned_encoder(self.config, make=self.make_encoder)
        if self.config.init_from:
            StoredModel.at(self.config.init_from)
        for entry in self.config.reward_entries():
            try:
                entry.metric.check()
            except Unavailable as error:
                raise InputError(f"the reward cannot be computed: {error}") from error
        idle = [key for key in CRITICAL if key in self.config.identity()]
        if idle and not self.config.critical_epochs:
            _log.warning(f"{idle[0]} does nothing without --set critical_epochs=1 or more")

    def warm_cache(self, studies: Studies) -> None:
        if self.config.freeze_encoder:
            self._frozen_encoder().of(studies)
        else:
            warm_stem(studies, self.config, self.runtime, self.make_encoder)

    def set_up(self, task: Task) -> TrainingData:
        """Build the untrained network for a task, and return the data that it will train on."""
        self._check_negatives()
        self.views = 1 if self.config.view == "frontal" else task.studies.views.shape[1]
        self.assets = {}
        self.similarity = Similarity.fit(task.reports)
        self.prepare(task)
        torch.manual_seed(task.seed)
        self.network = self.build(self._encoder(self.config.encoder))
        if self.frozen:
            images = self._source(task.studies)
            if isinstance(self.network.encoder, Standardise) and images.features is not None:
                self.network.encoder.fit(images.features, images.studies)
        self.initialise(task)
        if self.config.init_from:
            self._inherit(StoredModel.at(self.config.init_from))
        self.network.to(self.runtime.device)
        if not self.frozen:  # only now are the weights final whose output may be cached
            images = self._source(task.studies)
        data = TrainingData(task, images, self.vocabulary)
        self.assets["mean_length"] = float(data.mean_length) - 2  # less the start and the end
        return data

    def _inherit(self, source: StoredModel) -> None:
        """A resumed run does this again, and its checkpoint then replaces the result."""
        taken = inherit(self.network, source, self._named_rows(source))
        self.assets["init_from"] = taken
        for key, parts in taken.items():
            self.runtime.say(f"init_from, {key}: {', '.join(parts) or 'nothing'}")

    def _named_rows(self, source: StoredModel) -> dict[str, tuple[list[str], list[str]]]:
        """The modules whose rows stand for something: its names here, and in `source`."""
        words = ["", *self.vocabulary.tokens], ["", *source.facts["tokens"]]
        *_, output = self.network.decoder.head.modules()
        return {
            name: words
            for name, module in self.network.named_modules()
            if module is output or (isinstance(module, nn.Embedding) and name.endswith(".words"))
        }

    def train(self, task: Task) -> None:
        data, validation = self.set_up(task), self._source(task.validation)

        def validate() -> dict[str, float]:
            with torch.no_grad(), precision(self.runtime.device):
                self._end_epoch(data)
            reports, loss = self._validate(validation, task.validation_reports)
            return score_reports(task, reports) | ({} if loss is None else {"loss": loss})

        # What the trainer of each stage is made from.
        trainer = partial(
            Trainer,
            module=self.network,
            config=self.config,
            batches=data,
            validate=validate,
            task=task,
            runtime=self.runtime,
            pretrained=list(self.network.pretrained_parameters()),
            # A frozen encoder is not in the network, so a weight here that takes no gradient may
            # well be a momentum copy.
            also_changed=list(self.network.parameters()),
            undecayed=list(self.network.undecayed_parameters()),
        )
        # Before any training, since it may be refused.
        reward = training_reward(self.config, task) if self.config.critical_epochs else None
        if distributed.from_first(task.first_stage.exists):
            load_weights(task.first_stage / "weights.safetensors", self.network)
            history = read_json(task.first_stage / "history.json")
        else:
            at = self._fit(trainer, task, data)
            history, self.assets["best_epoch"] = at.history, at.best_epoch
        if reward:
            self._criticise(trainer, task, reward, history)
        self.calibrate(task)

    def _fit(self, trainer: Callable[..., Trainer], task: Task, data: TrainingData) -> Position:
        """The stage of cross-entropy. `trainer` takes whichever of `Trainer`'s fields differ."""
        return trainer().run()

    def _criticise(
        self,
        trainer: Callable[..., Trainer],
        task: Task,
        reward: Reward,
        before: list[dict[str, float]],
    ) -> None:
        """The self-critical stage. Its epochs and steps are logged as going on from `before`."""
        epochs, steps = len(before), int(before[-1]["step"])

        def log(history: Sequence[Mapping[str, float]]) -> None:
            own = [{**e, "epoch": epochs + e["epoch"], "step": steps + e["step"]} for e in history]
            task.log(before + own)

        def log_step(step: int, losses: Mapping[str, float]) -> None:
            if task.log_step:
                task.log_step(steps + step, losses)

        at = trainer(
            module=SelfCritical(self.network, self.config, self.vocabulary, reward),
            config=stage_config(self.config),
            task=replace(task, scratch=task.scratch / "self-critical", log=log, log_step=log_step),
            runtime=self._runtime_of("self-critical"),
        ).run()
        self.assets["best_epoch"] = epochs + at.best_epoch

    def _runtime_of(self, stage: str) -> Runtime:
        """With the stage's name before whatever it says."""
        say, progress = self.runtime.say, self.runtime.progress
        return replace(
            self.runtime,
            say=lambda line: say(f"{stage}: {line}"),
            progress=lambda work, done, total: progress(f"{stage} {work}", done, total),
        )

    def _end_epoch(self, data: TrainingData) -> None:
        self.network.end_epoch(data.in_order(self.config.batch_size))

    def calibrate(self, task: Task) -> bool:
        if self.config.decoding != "findings":
            return False
        if task.validation_reports is None:
            raise InputError("decoding=findings needs the task's validation_reports")
        words = frequent_words(task.reports, self.config.min_count)
        vocabulary = self.vocabulary.with_spellings(words)
        phrasebook = Phrasebook.of(task.reports, vocabulary, self.config.max_length, task.labeler)
        images, decoder = self._source(task.validation), self.network.decoder
        scores, drafts = [], []
        with self._evaluating():
            for _, encoding in self._encoded(images, np.arange(len(images))):
                scores.append(beliefs(decoder, encoding, phrasebook)[0])
                drafts += self._decode(encoding.memory, "beam")
        reader = Reader.of(task)
        drafted = reader.stated(drafts)
        truth = present(task.labeler.label(task.validation_reports))[:, 1:]
        calibration = Calibration.fit(np.concatenate(scores), drafted, truth, task.labels[:, 1:])
        self.findings = FindingsWriter(phrasebook, calibration, reader)
        return True

    def generate(self, studies: Studies) -> list[Prediction]:
        return self._predict(self._source(studies))

    def save(self, folder: Path) -> None:
        save_weights(folder / "weights.safetensors", self.network)
        save_arrays(folder / "ngrams.safetensors", vars(self.similarity))
        encoder = self.frozen.save(folder) if self.frozen else self._tuned.save(folder / "encoder")
        own = {"views": self.views, "tokens": self.vocabulary.tokens, "assets": self.assets}
        write_json(folder / "model.json", encoder | own)
        if self.findings is not None:
            write_json(folder / _FINDINGS_FILE, asdict(self.findings))

    def load(self, folder: Path) -> None:
        stored = read_json(folder / "model.json")
        self.views, self.assets = stored["views"], stored["assets"]
        self.vocabulary = Vocabulary(stored["tokens"])
        self.similarity = Similarity(**load_arrays(folder / "ngrams.safetensors"))
        if self.config.freeze_encoder:
            self.frozen = FrozenFeatures.load(
                folder, stored, self.config, self.runtime, self.make_encoder
            )
        name = saved_source(folder / "encoder", self.config.encoder)
        self.network = self.build(self._encoder(name, Conventions.stored_in(stored)))
        load_weights(folder / "weights.safetensors", self.network)
        self.network.to(self.runtime.device)
        if self.config.decoding == "findings" and (file := folder / _FINDINGS_FILE).exists():
            self.findings = convert(read_json(file), FindingsWriter, f"{file} is damaged")

    @property
    def holds_reports(self) -> bool:
        return self.config.decoding == "findings"

    def describe(self) -> dict[str, Any]:
        trained = sum(p.numel() for p in self.network.parameters() if p.requires_grad)
        frozen = sum(p.numel() for p in self.frozen.encoder.parameters()) if self.frozen else 0
        details = {
            "parameters": trained + frozen,
            "trained_parameters": trained,
            "best_epoch": self.assets.get("best_epoch"),
            "selected_by": self.config.select,
        }
        if "init_from" in self.assets:
            details["init_from"] = self.assets["init_from"]
        if self.findings is not None:
            details["finding_threshold"] = round(self._threshold(self.findings), 4)
        return details

    def _check_negatives(self) -> None:
        for loss, off in self._in_batch_losses().items():
            if self.config.batch_size == 1:
                raise InputError(
                    f"with batch_size=1 the {loss} loss has no negatives, and accumulating gives "
                    f"it none; --set batch_size=2 or more, or --set {off}"
                )

    def _encoder(self, name: str, stored: Conventions | None = None) -> Encoder:
        if self.config.freeze_encoder:
            frozen = self._frozen_encoder().encoder
            return Standardise(self.views, frozen.tokens, frozen.width)
        config = replace(self.config, encoder=name)
        self._tuned = tuned_encoder(config, stored, self.views, self.make_encoder)
        return self._tuned

    def _frozen_encoder(self) -> FrozenFeatures:
        self.frozen = self.frozen or FrozenFeatures(
            self.config, self.runtime, make=self.make_encoder
        )
        return self.frozen

    def _source(self, studies: Studies) -> ImageSource:
        if self.frozen is None:
            return tuned_source(studies, self.network.encoder, self.config, self.runtime)
        seen = chosen_views(studies, self.config.view)
        return ImageSource(seen, self.frozen.of(studies), self.config, self.runtime.device)

    def _encoded(
        self, images: ImageSource, rows: NDArray[np.int64], decoding: str = "beam"
    ) -> Iterator[tuple[NDArray[np.int64], Encoding]]:
        """`rows` in batches of the right size to decode, each with its encoding."""
        config, on_cpu = self.config, self.runtime.device == "cpu"
        each = config.samples if decoding == "mbr" else config.beam_size
        size = max(1, (_DECODE_ROWS if on_cpu else _GPU_DECODE_ROWS) // each)
        heavy = on_cpu and images.features is None and config.image_size > 128
        part = _CPU_IMAGE_BATCH if heavy else _IMAGE_BATCH
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            parts = (images.get(batch[i : i + part]) for i in range(0, len(batch), part))
            yield batch, joined([self.network.encode(each) for each in parts])

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        self.network.eval()
        with torch.no_grad(), precision(self.runtime.device):
            yield

    def _validate(
        self, images: ImageSource, references: Sequence[str] | None
    ) -> tuple[list[str], float | None]:
        """Beam search's reports, and the references' cross-entropy for each token."""
        ids, lengths = self.vocabulary.encode(references or [], self.config.max_length)

        def validate(rows: NDArray[np.int64]) -> list[tuple[str, float]]:
            found: list[tuple[str, float]] = []
            for batch, encoding in self._encoded(images, rows):
                likelihoods = np.zeros(len(batch))
                if references:
                    texts = ids[batch], lengths[batch]
                    likelihoods = own_likelihoods(self.network.decoder, encoding.memory, texts)
                found += zip(self._decode(encoding.memory, "beam"), likelihoods, strict=True)
            return found

        with self._evaluating():
            reports, likelihoods = zip(*distributed.divided(len(images), validate), strict=True)
        return list(reports), float(-sum(likelihoods) / (lengths - 1).sum()) if references else None

    def _predict(self, images: ImageSource) -> list[Prediction]:
        def predict(rows: NDArray[np.int64]) -> list[Prediction]:
            found: list[Prediction] = []
            for _, encoding in self._encoded(images, rows, self.config.decoding):
                found += self._write(encoding)
                self.runtime.progress("generating", len(found), len(rows))
            return found

        with self._evaluating():
            return distributed.divided(len(images), predict)

    def _write(self, encoding: Encoding) -> list[Prediction]:
        reports = self._decode(encoding.memory, self.config.decoding)
        evidence = {name: value.cpu() for name, value in encoding.evidence.items()}
        chances = None if encoding.probabilities is None else encoding.probabilities.tolist()
        drafts = [
            Prediction(
                report,
                None if chances is None else dict(zip(LABELS, chances[row], strict=True)),
                self.explain({name: value[row] for name, value in evidence.items()}),
            )
            for row, report in enumerate(reports)
        ]
        if self.config.decoding != "findings":
            return drafts
        if self.findings is None:
            raise InputError("decoding=findings is not calibrated; run it with that setting")
        threshold = self._threshold(self.findings)
        return self.findings.edit(self.network.decoder, encoding, drafts, threshold)

    def _threshold(self, findings: FindingsWriter) -> float:
        return self.config.finding_threshold or findings.calibration.threshold

    def _decode(self, memory: Tensor, decoding: str) -> list[str]:
        config, decoder, text = self.config, self.network.decoder, self.vocabulary.decode
        share = round(config.min_share * self.assets["mean_length"]) if config.min_share else 0
        limits = (config.max_length, max(config.min_length, share), config.length_penalty)
        reports = list(map(text, beam_search(decoder, memory, config.beam_size, *limits)))
        if decoding == "mbr":
            drawn = sample(decoder, memory, config.samples, config.max_length, config.sample_floor)
            reports = [
                least_risky(best, list(map(text, samples)), self.similarity, config.overlap)
                for best, samples in zip(reports, drawn, strict=True)
            ]
        return reports
