"""What to run: methods with their settings resolved, before any work starts."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from bench.runs.model import Model, open_model
from methods.interface import PRESETS, Method
from methods.registry import Entry, find
from metrics.base.errors import InputError, repeated, unknown
from metrics.base.settings import Config, split_list
from metrics.base.storage import digest

_START = "init_from"
_NOT_WEIGHTS = (".json", "training-images.safetensors")
PRESET_SUMMARIES = {
    "tiny": "downloads nothing; a small CNN trained from scratch",
    "lite": "narrow, on a frozen pretrained encoder; a quick look on a CPU",
    "compact": "a small pretrained encoder that is fine-tuned; the default on a CPU",
    "paper": "the published settings; needs a GPU",
}


@dataclass(frozen=True)
class Experiment:
    entry: Entry
    preset: str
    config: Config
    overrides: dict[str, Any]
    """The settings that differ from the preset's."""
    start: Model | None = None
    """The model that the setting `init_from` names."""

    def placeless(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """With `init_from` as the digest of that model's weights, and not where it lies. Its JSON
        files are left out, since an upgrade of its folder rewrites them."""
        if self.start is None or _START not in settings:
            return dict(settings)
        card = self.start.card
        files = {k: v for k, v in card.files.items() if not k.endswith(_NOT_WEIGHTS)}
        return {**settings, _START: f"{card.method}-{digest(sorted(files.items()))[:10]}"}

    def recorded(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `settings` that bear on results."""
        return self.config.without("incidental", self.placeless(settings))

    def published(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """For a record, which may be shared. A command can hold a token, so it is a digest."""
        private = self.config.marked("private")
        recorded = self.recorded(settings)
        return {k: digest(v)[:10] if k in private else v for k, v in recorded.items()}

    @property
    def version(self) -> int:
        version = self.entry.cls.version_for(self.config)
        if not isinstance(version, int):
            raise InputError(f"the version of {self.entry.name} must be a whole number")
        return version

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset(self.entry.cls.inputs_for(self.config))

    @property
    def trains(self) -> bool:
        return self.entry.cls.trains(self.config)

    def reads_labels(self, training_only: bool = False) -> bool:
        """A plug-in is taken to, since it may inherit a built-in method's answer."""
        return bool(self.entry.code) or self.entry.cls.reads_labels(self.config, training_only)

    @property
    def label(self) -> str:
        changes = ", ".join(f"{k}={v}" for k, v in self.recorded(self.overrides).items())
        return f"{self.entry.name} ({changes})" if changes else self.entry.name


class NoSuchPreset(InputError):
    """A plug-in that looks its presets up by name may lack one of them."""


def _unused(method: str, setting: str) -> InputError:
    return InputError(f"{method} has no use for the setting {setting}")


def configure(entry: Entry, preset: str, dataset: str, changes: Mapping[str, Any]) -> Experiment:
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    entry = entry.given(changes)
    try:
        values = entry.cls.preset(preset, dataset)
    except KeyError as error:
        if error.args != (preset,):
            raise
        raise NoSuchPreset(f"{entry.name} has no preset {preset}; choose another") from error
    try:
        if values.get("freeze_encoder"):
            # Flips are on in such a preset's identity, and unused. Unfreezing must not start them.
            changed = asdict(entry.cls.Config.parse({**values, **changes}))
            if changed.get("flip") and not changed["freeze_encoder"]:
                values = {**values, "flip": False}
        plain = asdict(entry.cls.Config.parse(values))
        config = entry.cls.Config.parse({**values, **changes})
    except InputError as error:
        raise InputError(f"{entry.name}: {error}") from error
    overrides = {key: value for key, value in asdict(config).items() if value != plain[key]}
    if idle := [key for key in config.unused_settings if key in overrides]:
        raise _unused(entry.name, idle[0])
    if _START not in config.marked("added") or not (named := getattr(config, _START)):
        return Experiment(entry, preset, config, overrides)
    try:
        start = open_model(Path(named).expanduser())
        start.check()
    except InputError as error:
        raise InputError(f"{entry.name}: {_START}: {error}") from error
    config = replace(config, **{_START: str(start.path.absolute())})
    return Experiment(entry, preset, config, overrides, start)


def settings_table(entry: Entry, dataset: str) -> list[dict[str, str]]:
    """A row for each setting, with its value at each of the method's presets."""
    values = {}
    for preset in PRESETS:
        with suppress(NoSuchPreset):
            values[preset] = asdict(configure(entry, preset, dataset, {}).config)
    return [
        {"Setting": item.name}
        | {preset: str(each[item.name]) for preset, each in values.items()}
        | {"Meaning": item.metadata.get("about", "")}
        for item in fields(entry.cls.Config)
        if item.name not in entry.cls.Config.unused_settings
    ]


def find_methods(methods: str | type[Method] | Sequence[str | type[Method]]) -> list[Entry]:
    if isinstance(methods, str):
        methods = split_list(methods)
    elif not isinstance(methods, Iterable):
        methods = [methods]
    entries = [find(method) for method in dict.fromkeys(methods)]
    if not entries:
        raise InputError("--methods names no method; `python -m bench list` shows them")
    if twice := repeated(entry.name for entry in entries):
        raise InputError(f"two of the methods are called {twice[0]}; rename one class")
    return entries


def assign_settings(
    entries: Sequence[Entry], settings: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Each method's share of `--set`: KEY=VALUE goes to all that have the key, and
    METHOD.KEY=VALUE to one, over the general value."""
    keys, unused = {}, {}
    for entry in entries:  # which settings a wrapper has depends on its base
        base = {"base": settings[key]} if (key := f"{entry.name}.base") in settings else settings
        config = entry.given(base).cls.Config
        keys[entry.name], unused[entry.name] = config.keys(), config.unused_settings
    general: dict[str, dict[str, Any]] = {name: {} for name in keys}
    specific: dict[str, dict[str, Any]] = {name: {} for name in keys}
    for target, value in settings.items():
        method, _, key = target.rpartition(".")
        if method and method not in keys:
            raise unknown("method in --set", method, keys)
        names = [method] if method else list(keys)
        if not any(key in keys[name] for name in names):
            raise unknown("setting", key, {known for name in names for known in keys[name]})
        having = [name for name in names if key in keys[name]]
        if not (using := [name for name in having if key not in unused[name]]):
            raise _unused(having[0], key)
        for name in using:
            (specific if method else general)[name][key] = value
    return {name: general[name] | specific[name] for name in keys}


def parse_seeds(seeds: str | int | Iterable[int]) -> list[int]:
    text = (
        ",".join(map(str, seeds))
        if isinstance(seeds, Iterable) and not isinstance(seeds, str)
        else str(seeds)
    )
    parts = split_list(text)
    if not parts or not all(p.isascii() and p.isdigit() and len(p) < 10 for p in parts):
        raise InputError(
            f"--seeds takes whole numbers of up to 9 digits, as in 0,1,2; not {text!r}"
        )
    return list(dict.fromkeys(map(int, parts)))
