"""Report generators. This much imports without torch; `methods.toolkit` has the neural parts."""

from methods.interface import (
    Context,
    FixedMethod,
    Method,
    Prediction,
    Prior,
    Runtime,
    Studies,
    Task,
)
from metrics.base.settings import Config, setting

__all__ = [
    "Config",
    "Context",
    "FixedMethod",
    "Method",
    "Prediction",
    "Prior",
    "Runtime",
    "Studies",
    "Task",
    "setting",
]
