"""A method made of a `Network`, the shared training loop and the shared beam search."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from typing_extensions import TypeVar

from methods.interface import Method, Prediction, Studies, Task
from methods.neural.batches import ImageSource, TrainingData
from methods.neural.beam import beam_search
from methods.neural.config import NeuralConfig, neural_preset
from methods.neural.mbr import least_risky, sample
from methods.neural.network import Encoder, Encoding, Network
from methods.neural.vocabulary import Vocabulary
from methods.similarity import Similarity
from methods.training import distributed
from methods.training.checkpoint import load_weights, save_tensors
from methods.training.device import precision
from methods.training.loop import Trainer
from methods.training.validation import score_reports
from methods.vision.conventions import Conventions, has_default_conventions
from methods.vision.encoders import ImageEncoder
from methods.vision.features import FrozenFeatures, Standardise
from metrics.base.errors import InputError
from metrics.base.files import read_json
from metrics.base.storage import load_arrays, save_arrays, write_json
from metrics.clinical.labels import LABELS

_DECODE_ROWS, _GPU_DECODE_ROWS = 384, 2048  # studies × beams
_IMAGE_BATCH = 128
_CPU_IMAGE_BATCH = 16  # a large encoder's activations for a whole decoding batch take gigabytes


NeuralConfigT = TypeVar("NeuralConfigT", bound=NeuralConfig, default=Any)


class NeuralMethod(Method[NeuralConfigT]):
    """An encoder-decoder method. A subclass defines `build`, and inherits the presets, training,
    resuming, saving and decoding. It takes `config` and `runtime` as `Method` does.
    """

    Config: ClassVar[type[NeuralConfig]] = NeuralConfig
    distributed = True

    network: Network
    vocabulary: Vocabulary
    similarity: Similarity
    views: int
    assets: dict[str, Any]
    """JSON values that `build` needs beside the config; saved with the weights."""
    conventions: Conventions
    frozen: FrozenFeatures | None = None

    @abstractmethod
    def build(self, encoder: Encoder) -> Network:
        """The untrained network, from `config`, `vocabulary`, `views` and `assets` alone."""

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
        return neural_preset(preset, dataset)

    @classmethod
    def version_for(cls, config: NeuralConfigT) -> int:
        # Version 1 gave every encoder ImageNet's normalisation, and read its channels first.
        return cls.version if has_default_conventions(config.encoder) else cls.version + 1

    def _in_batch_losses(self) -> dict[str, str]:
        """The losses that take their negatives from the batch, each with the `KEY=VALUE` that
        switches it off."""
        return {}

    def check(self) -> None:
        config = self.config
        self._check_negatives()
        ImageEncoder(config.encoder, config.encoder_pretrained, config.image_size, config.grid)

    def warm_cache(self, studies: Studies) -> None:
        if self.config.freeze_encoder:
            self._frozen_encoder().of(studies)

    def set_up(self, task: Task) -> TrainingData:
        """Build the untrained network for a task, and return the data that it will train on."""
        self._check_negatives()
        self.views, self.assets = task.studies.views.shape[1], {}
        self.similarity = Similarity.fit(task.reports)
        self.prepare(task)
        torch.manual_seed(task.seed)
        self.network = self.build(self._encoder(self.config.encoder_pretrained))
        images = self._source(task.studies)
        if isinstance(self.network.encoder, Standardise) and images.features is not None:
            self.network.encoder.fit(images.features, task.studies)
        self.initialise(task)
        self.network.to(self.runtime.device)
        return TrainingData(task, images, self.vocabulary)

    def train(self, task: Task) -> None:
        data, validation = self.set_up(task), self._source(task.validation)

        def validate() -> dict[str, float]:
            with torch.no_grad(), precision(self.runtime.device):
                self.network.end_epoch(data.in_order(self.config.batch_size))
            reports = [each.report for each in self._predict(validation, final=False)]
            return score_reports(task, reports)

        trainer = Trainer(
            self.network,
            self.config,
            data,
            validate,
            task,
            self.runtime,
            pretrained=list(self.network.pretrained_parameters()),
            # A frozen encoder is not in the network, so a weight here that takes no gradient may
            # well be a momentum copy.
            also_changed=list(self.network.parameters()),
        )
        self.assets["best_epoch"] = trainer.run().best_epoch

    def generate(self, studies: Studies) -> list[Prediction]:
        return self._predict(self._source(studies), final=True)

    def save(self, folder: Path) -> None:
        save_tensors(folder / "weights.safetensors", self.network.state_dict())
        save_arrays(folder / "ngrams.safetensors", vars(self.similarity))
        write_json(
            folder / "model.json",
            {
                "views": self.views,
                "frozen_encoder": self.frozen and self.frozen.key,
                "encoder_conventions": asdict(self.conventions),
                "tokens": self.vocabulary.tokens,
                "assets": self.assets,
            },
        )

    def load(self, folder: Path) -> None:
        stored = read_json(folder / "model.json")
        self.views, self.assets = stored["views"], stored["assets"]
        self.vocabulary = Vocabulary(stored["tokens"])
        self.similarity = Similarity(**load_arrays(folder / "ngrams.safetensors"))
        self.network = self.build(self._encoder(False, Conventions.stored_in(stored)))
        if self.frozen is not None:
            self.frozen.require(stored["frozen_encoder"])
        load_weights(folder / "weights.safetensors", self.network)
        self.network.to(self.runtime.device)

    def describe(self) -> dict[str, Any]:
        trained = sum(p.numel() for p in self.network.parameters() if p.requires_grad)
        frozen = sum(p.numel() for p in self.frozen.encoder.parameters()) if self.frozen else 0
        details = {
            "parameters": trained + frozen,
            "trained_parameters": trained,
            "best_epoch": self.assets.get("best_epoch"),
            "selected_by": self.config.select,
        }
        if distributed.count() > 1:
            # A record of several processes without this took negatives from one rank's studies.
            details["negatives"] = "all ranks"
        return details

    def _check_negatives(self) -> None:
        for loss, off in self._in_batch_losses().items():
            if self.config.batch_size == 1:
                raise InputError(
                    f"with batch_size=1 the {loss} loss has no negatives, and accumulating gives "
                    f"it none; --set batch_size=2 or more, or --set {off}"
                )

    def _encoder(self, pretrained: bool, stored: Conventions | None = None) -> Encoder:
        config = self.config
        if not config.freeze_encoder:
            tuned = ImageEncoder(config.encoder, pretrained, config.image_size, config.grid, stored)
            self.conventions = tuned.conventions
            return tuned
        if stored is not None:
            self.frozen = FrozenFeatures(config, self.runtime, stored)
        encoder = self._frozen_encoder().encoder
        self.conventions = encoder.conventions
        return Standardise(self.views, encoder.tokens, encoder.width)

    def _frozen_encoder(self) -> FrozenFeatures:
        self.frozen = self.frozen or FrozenFeatures(self.config, self.runtime)
        return self.frozen

    def _source(self, studies: Studies) -> ImageSource:
        features = self.frozen.of(studies) if self.frozen else None
        return ImageSource(studies, features, self.config, self.runtime.device)

    def _predict(self, images: ImageSource, final: bool) -> list[Prediction]:
        """Unless `final`, reports alone and by beam search: enough to validate an epoch."""
        config, decoding = self.config, self.config.decoding if final else "beam"
        heavy = self.runtime.device == "cpu" and not self.frozen and config.image_size > 128
        rows = _DECODE_ROWS if self.runtime.device == "cpu" else _GPU_DECODE_ROWS
        size = max(1, rows // (config.samples if decoding == "mbr" else config.beam_size))
        part = _CPU_IMAGE_BATCH if heavy else _IMAGE_BATCH

        def predict(rows: NDArray[np.int64]) -> list[Prediction]:
            found: list[Prediction] = []
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                parts = (images.get(batch[i : i + part]) for i in range(0, len(batch), part))
                encodings = [self.network.encode(each) for each in parts]
                reports = self._decode(torch.cat([each.memory for each in encodings]), decoding)
                extras = (e for each in encodings for e in self._extras(each))
                found += [Prediction(text, *(next(extras) if final else ())) for text in reports]
                if final:
                    self.runtime.progress("generating", len(found), len(rows))
            return found

        self.network.eval()
        with torch.no_grad(), precision(self.runtime.device):
            return distributed.divided(len(images), predict)

    def _decode(self, memory: Tensor, decoding: str) -> list[str]:
        config, decoder, text = self.config, self.network.decoder, self.vocabulary.decode
        limits = (config.max_length, config.min_length, config.length_penalty)
        reports = list(map(text, beam_search(decoder, memory, config.beam_size, *limits)))
        if decoding == "mbr":
            drawn = sample(decoder, memory, config.samples, config.max_length, config.sample_floor)
            reports = [
                least_risky(best, list(map(text, samples)), self.similarity, config.overlap)
                for best, samples in zip(reports, drawn, strict=True)
            ]
        return reports

    def _extras(self, encoding: Encoding) -> Iterator[tuple[Any, Any]]:
        """Each study's probabilities and evidence."""
        evidence = {name: value.cpu() for name, value in encoding.evidence.items()}
        chances = None if encoding.probabilities is None else encoding.probabilities.tolist()
        for row in range(len(encoding.memory)):
            yield (
                None if chances is None else dict(zip(LABELS, chances[row], strict=True)),
                self.explain({name: value[row] for name, value in evidence.items()}),
            )
