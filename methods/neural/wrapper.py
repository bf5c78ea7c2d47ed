"""A method that changes another neural method, which its setting `base` names."""

from dataclasses import dataclass, make_dataclass
from typing import ClassVar, Self, cast

from methods.neural.config import NeuralConfig
from methods.neural.method import NeuralConfigT, NeuralMethod
from metrics.base.settings import setting


@dataclass(frozen=True, kw_only=True)
class WrapperConfig(NeuralConfig):
    base: str = setting("adaptive_attention", "the built-in neural method to wrap")


class Wrapper(NeuralMethod[NeuralConfigT]):
    """It is mixed in ahead of its base, so `super()` reaches the base in every method."""

    Config: ClassVar[type[WrapperConfig]] = WrapperConfig
    own_version: ClassVar[int] = 1
    """Raise this in place of `version`, which is the base's."""
    _cost: ClassVar[float] = 1.0
    """Its training time, as a multiple of its default base's."""

    @classmethod
    def over(cls, base: type[NeuralMethod]) -> type[Self]:
        """The method that runs, with the settings of both."""
        # The base's config comes first, so that its own defaults hold over the shared ones.
        parents = (cls.Config,) if base.Config is NeuralConfig else (base.Config, cls.Config)
        config = make_dataclass(cls.Config.__name__, [], bases=parents, frozen=True)
        return cast(type[Self], type(cls.__name__, (cls, base), {"Config": config}))

    @classmethod
    def version_for(cls, config: NeuralConfigT) -> int:
        return super().version_for(config) + cls.own_version - 1

    @classmethod
    def cpu_seconds(cls, config: NeuralConfigT, preset: str) -> float | None:
        seconds = super().cpu_seconds(config, preset)
        return seconds and seconds * cls._cost
