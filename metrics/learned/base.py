"""What the metrics with a model share."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakValueDictionary

from metrics.base.errors import InputError, one_line
from metrics.core.metric import Metric, Unavailable


class Model(Protocol):
    name: str
    signature: str

    @property
    def network(self) -> Any:
        """Its weights, which are loaded when this is first read; None if it has none."""


M = TypeVar("M", bound=Model)
_in_use: WeakValueDictionary[tuple[str, str], Any] = WeakValueDictionary()


class ModelMetric(Metric, Generic[M]):
    """Its weights are found, and downloaded if need be, when its signature is first asked for, so
    that the signature never changes. They are loaded only for a text that the cache lacks."""

    @abstractmethod
    def find_model(self) -> M:
        """Or raise `Unavailable`."""

    @cached_property
    def _found(self) -> M | Unavailable:
        try:
            model = self.find_model()
        except Unavailable as error:
            return error
        # One copy, however many metrics read it.
        return _in_use.setdefault((model.name, model.signature), model)

    @property
    def model(self) -> M:
        if isinstance(self._found, Unavailable):
            raise self._found
        return self._found

    @property
    def signature(self) -> str:
        return "" if isinstance(self._found, Unavailable) else self._found.signature

    def check(self) -> None:
        _ = self.model


class CombinedMetric(Metric):
    """A formula of other metrics' scores."""

    parts: Sequence[ModelMetric[Any]]


def load_weights(metric: Metric) -> list[str]:
    """Load the models that a metric needs, downloading them if need be, and give their names.

    The cause of an `Unavailable` is the library's own error. A metric remembers its failure, so
    another try needs a new one.
    """
    parts = metric.parts if isinstance(metric, CombinedMetric) else [metric]
    models = [part.model for part in parts if isinstance(part, ModelMetric)]
    return [model.name for model in models if model.network is not None]


@contextmanager
def obtaining(what: str, remedy: str) -> Iterator[None]:
    """Turn any failure to get or load a model into the reason for a missing score."""
    try:
        yield
    except (InputError, Unavailable):
        raise
    except Exception as error:  # the hub, torch and transformers each raise their own kinds
        raise Unavailable(f"cannot load {what}; {remedy} ({one_line(error, 120)})") from error
