"""Methods by name. Nothing is imported until it is asked for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pkgutil import resolve_name
from typing import Any

from methods.interface import Method
from metrics.base import plugins
from metrics.base.errors import InputError, unknown

ENTRY_POINTS = "bench.methods"

_NEURAL = {
    "dcl": ("dcl.method:DCL", "dynamic knowledge graph with contrastive learning"),
    "dcl_base": ("dcl.method:DCLBase", "dcl without its graph and auxiliary losses"),
    "kb_align": ("kb_align:KBAlign", "learned knowledge base with alignment (M2KT)"),
    "kb_base": ("kb_align:KBBase", "kb_align's CNN and Transformer alone"),
    "r2gen": ("r2gen:R2Gen", "memory-driven Transformer"),
    "r2gen_cmn": ("r2gen_cmn:R2GenCMN", "Transformer with one memory for patches and words"),
    "m2tr": ("m2tr:M2TR", "concepts from the images, then the report from the concepts"),
    "prompt_mrg": ("prompt_mrg:PromptMRG", "a classifier's findings prompt the decoder"),
    "show_tell": ("recurrent.show_tell:ShowTell", "an LSTM that is shown the image once"),
    "show_attend_tell": ("recurrent.show_attend_tell:ShowAttendTell", "an LSTM with attention"),
    "adaptive_attention": ("recurrent.adaptive:Adaptive", "an LSTM that learns when to look"),
    "top_down": ("recurrent.top_down:TopDown", "one LSTM that attends and one that writes"),
}
_WRAPPERS = {
    "contrastive_attention": (
        "contrastive_attention:ContrastiveAttention",
        "a base method that compares each study with normal ones",
    ),
    "cmcl": ("cmcl:Curriculum", "a base method, trained on easy studies first"),
}
_BUILT_IN = {
    **_NEURAL,
    **_WRAPPERS,
    "constant": ("baselines:Constant", "one report for every study"),
    "random": ("baselines:Random", "a random training report"),
    "nearest": ("retrieval.nearest:Nearest", "the report of the most similar training study"),
    "consensus": ("retrieval.consensus:Consensus", "the training report of least expected risk"),
    "guided": ("retrieval.consensus:Guided", "consensus, edited to state predicted findings"),
    "indication": ("retrieval.indication:Indication", "guided, from the indication's text alone"),
    "vlm": ("vlm.method:VLM", "a vision-language model, zero-shot or tuned with LoRA"),
    "chat": ("chat:Chat", "a model behind an OpenAI-compatible server"),
    "external": ("external:External", "your own program, under ReXrank's protocol"),
}


@dataclass(frozen=True)
class Entry:
    name: str
    spec: str | None
    """What the user would type; None for a class that was handed over in memory."""
    cls: type[Method]
    code: str | None = None
    """For a plug-in, a digest of its source: edited code must not reuse an old result."""

    def given(self, settings: Mapping[str, Any]) -> "Entry":
        """With the class that these settings call for: a wrapper's depends on its `base`."""
        if self.name not in _WRAPPERS:
            return self
        base = str(settings.get("base", _built_in(self.name).Config.base)).strip()
        if base not in _NEURAL:
            raise unknown(f"base of {self.name}", base, _NEURAL)
        return replace(self, cls=_wrapped(self.name, base))


def available() -> dict[str, str]:
    """Each name's description. A package cannot take a built-in's name."""
    built_in = {name: about for name, (_, about) in _BUILT_IN.items()}
    installed = plugins.installed(ENTRY_POINTS).items()
    return built_in | {name: f"plug-in, {at}" for name, at in installed if name not in built_in}


def find(method: str | type[Method]) -> Entry:
    """A registered name, `path/to/file.py:ClassName`, or a class."""
    if isinstance(method, type):
        return _checked(plugins.from_class(method), None)
    if not isinstance(method, str):
        raise InputError(f"a method is a name or a class, not a {type(method).__name__} object")
    if method in _BUILT_IN:
        return Entry(method, method, _built_in(method)).given({})
    if not plugins.is_file_spec(method) and method not in available():
        raise unknown("method", method, available())
    return _checked(plugins.load_class(method, "method", ENTRY_POINTS), method)


def split_private(method: object) -> tuple[str, str] | None:
    """The parts of `METHOD:VALUE`, which gives a stored run its private settings again, as in
    `external:COMMAND`. None for any other way of naming a method."""
    pattern = r"([\w-]{2,}|[^,]*?\.py:\w+):(.*)"  # one letter would be a Windows drive
    found = re.fullmatch(pattern, method, re.DOTALL) if isinstance(method, str) else None
    return (found[1], found[2]) if found else None


def _built_in(name: str) -> Any:
    return resolve_name(f"methods.models.{_BUILT_IN[name][0]}")


@cache
def _wrapped(name: str, base: str) -> type[Method]:
    return _built_in(name).over(_built_in(base))


def _checked(plug_in: plugins.PlugIn, spec: str | None) -> Entry:
    shown, cls = spec or plug_in.name, plug_in.cls
    if not issubclass(cls, Method):
        raise InputError(f"{shown} is not a subclass of methods.Method")
    if plug_in.name in _BUILT_IN:
        raise InputError(f"{shown} has the name of a built-in method; rename the class")
    if cls.__abstractmethods__:
        raise InputError(f"{shown} lacks {', '.join(sorted(cls.__abstractmethods__))}")
    return Entry(plug_in.name, spec, cls, plug_in.code)
