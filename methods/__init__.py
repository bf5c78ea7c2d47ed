"""Report generators. This much imports without torch; `methods.toolkit` has the neural parts."""

from methods.interface import Method, Prediction, Runtime, Studies, Task
from metrics.base.settings import Config, setting

__all__ = ["Config", "Method", "Prediction", "Runtime", "Studies", "Task", "setting"]
