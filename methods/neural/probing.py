"""A trained network's outputs with one of its components swapped between studies, or averaged."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from methods.interface import Studies
from methods.neural.decoder import opening_likelihoods, own_likelihoods
from methods.neural.method import NeuralMethod
from methods.neural.network import Component
from metrics.base.errors import InputError

_BATCH = 32
Rows = NDArray[np.int64]
Values = tuple[Tensor, ...]


@dataclass(frozen=True)
class Behaviour:
    reports: list[str]
    likelihoods: NDArray[np.float64] | None = None
    """(studies,): the log-probability of each study's reference, in nats."""
    openings: NDArray[np.float64] | None = None
    """(studies, sentences): the log-probability that a report begins with each sentence."""


class Prober:
    """`references` and `sentences` are tokenised. `words` are those that training could spell."""

    def __init__(
        self,
        method: NeuralMethod,
        studies: Studies,
        references: Sequence[str],
        sentences: Sequence[str],
        words: Sequence[str],
    ) -> None:
        self.method, self.images, self.network = method, method._source(studies), method.network
        vocabulary, length = method.vocabulary.with_spellings(words), method.config.max_length
        self.references = vocabulary.encode(references, length)
        self.sentences = vocabulary.encode(sentences, length)
        parts = [module for module in self.network.modules() if isinstance(module, Component)]
        self.modules: dict[str, nn.Module] = {"image": self.network.encoder}
        self.modules |= {part.name: part for part in parts}
        self.values: dict[str, Values] = {}

    def unchanged(self) -> Behaviour:
        """What the model does as it is. It also notes each component's values, so call it first."""
        seen: dict[str, list[Values]] = defaultdict(list)

        def note(name: str) -> Callable[..., None]:
            return lambda module, inputs, output: seen[name].append(
                tuple(each.cpu() for each in (output if isinstance(output, tuple) else [output]))
            )

        with ExitStack() as hooks:
            for name, module in self.modules.items():
                hooks.enter_context(module.register_forward_hook(note(name)))
            behaviour = self._run({})
        for name, batches in seen.items():
            shapes = {tuple(each.shape[1:] for each in batch) for batch in batches}
            if len(shapes) > 1 or sum(len(batch[0]) for batch in batches) != len(self.images):
                raise InputError(
                    f"the component {name} must give one row, of one shape, to a study"
                )
            self.values[name] = tuple(map(torch.cat, zip(*batches, strict=True)))
        return behaviour

    def swapped(self, name: str, sources: Rows) -> Behaviour:
        """With the component of study `sources[i]` in place of study i's own."""
        values = self.values[name]
        return self._run({name: lambda rows: tuple(each[sources[rows]] for each in values)})

    def averaged(self, name: str) -> Behaviour:
        """With the component's mean over the studies; for a mask, their majority."""
        means = [each.float().mean(0) for each in self.values[name]]
        means = [
            (mean if each.is_floating_point() else mean.round()).to(each.dtype)
            for mean, each in zip(means, self.values[name], strict=True)
        ]
        return self._run({name: lambda rows: tuple(m.expand(len(rows), *m.shape) for m in means)})

    def _run(self, replaced: Mapping[str, Callable[[Rows], Values]]) -> Behaviour:
        method, reports, likelihoods, openings = self.method, [], [], []
        if "image" in self.values:  # so that a large encoder runs only once
            (features,) = self.values["image"]
            replaced = {"image": lambda rows: (features[rows],), **replaced}
        decoder, (ids, lengths) = self.network.decoder, self.references
        with method._evaluating():
            for rows in self._batches():
                with ExitStack() as patches:
                    for name, values in replaced.items():
                        patches.enter_context(self._giving(name, values(rows)))
                    encoding = self.network.encode(self.images.get(rows))
                memory = encoding.memory
                reports += [each.report for each in method._write(encoding)]
                likelihoods.append(own_likelihoods(decoder, memory, (ids[rows], lengths[rows])))
                openings.append(opening_likelihoods(decoder, memory, self.sentences))
        return Behaviour(reports, np.concatenate(likelihoods), np.concatenate(openings))

    def _batches(self) -> Iterator[Rows]:
        count = len(self.images)
        for start in range(0, count, _BATCH):
            yield np.arange(start, stop := min(start + _BATCH, count))
            self.method.runtime.progress("probing", stop, count)

    def _giving(self, name: str, values: Values) -> Any:
        moved = tuple(each.to(self.method.runtime.device).contiguous() for each in values)
        output = moved if len(moved) > 1 else moved[0]
        return patch.object(self.modules[name], "forward", lambda *inputs: output)
