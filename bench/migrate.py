"""Opening stored files. This is the only code that knows format 1.

`read` and `model` migrate in memory and write nothing to a folder. `upgrade` stores the same
result, and `begun_version` settles the names of an experiment's folders before it is run.
"""

import atexit
import json
import math
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from leaderboards.record import FILE_NAME, FORMAT_VERSION, Record
from metrics.base.errors import InputError, one_line
from metrics.base.files import read_json
from metrics.base.storage import content_digest, convert, digest, replacing, write_bytes, write_json
from metrics.core.scores import Column
from metrics.registry import default_columns

T = TypeVar("T")
Json = dict[str, Any]

_DAMAGE = (AttributeError, KeyError, TypeError, ValueError)
"""What a step raises on JSON of the wrong shape."""


def read(path: Path, kind: type[T], fault: str = "is damaged") -> T:
    """A stored JSON file of any format, as today's `kind`."""
    return convert(_current(path, kind.__name__, fault), kind, f"{path} {fault}")


def read_record(path: Path) -> Record:
    return read(path, Record, "is a damaged result record")


def _stored(path: Path, kind: str) -> Json:
    """The file as it is, unless it is of a newer format."""
    content = read_json(path)
    if isinstance(content, dict) and kind == "RunState":
        content.setdefault("format_version", 1)
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} is not one of ours: it has no format_version")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, newer than this release's {FORMAT_VERSION}")
    return dict(content)


def _current(path: Path, kind: str, fault: str = "is damaged") -> Json:
    content = _stored(path, kind)
    if content["format_version"] == FORMAT_VERSION or kind not in _STEPS:
        return content
    try:
        return _STEPS[kind](content, path) | {"format_version": FORMAT_VERSION}
    except _DAMAGE as error:
        raise InputError(f"{path} {fault}: {one_line(error)}") from error


def _is_old(path: Path, kind: str) -> bool:
    with suppress(InputError):  # a damaged file is left alone, and named by whatever needs it
        return path.is_file() and _stored(path, kind)["format_version"] < FORMAT_VERSION
    return False


# Each kind of JSON file


def _record(old: Json, path: Path) -> Json:
    new = _without(old, "first_labeler") | {"details": _details(old, old.get("details"))}
    stored = old.get("outputs", {})
    new["outputs"] = {name: stored.get(name) or _output(name) for name in old["metrics"]}
    if old.get("preset") and old.get("inputs") is None:
        new["inputs"] = ["pixels"]
    if fault := _fault(old, is_early="inputs" not in old):
        new["experiment"] = _aside(old["experiment"])
        new["overrides"] = old.get("overrides", {}) | fault
    return new


def _details(run: Json, old: Json | None) -> Json:
    """They did not say that a method learns nothing, which lets one seed have a verdict."""
    settings, method = run.get("config") or {}, run["method"] if run.get("preset") else None
    is_zero_shot = method == "vlm" and settings["epochs"] == 0 and settings["model"] != "builtin"
    untrained = {"trains": False} if is_zero_shot or method == "external" else {}
    return _without(old, "negatives") | untrained


def _output(name: str) -> Json:
    """The earliest records name no outputs, and every metric was then at version 1."""
    if usual := default_columns().get(name):
        return asdict(usual) | {"signature": f"metric:{usual.metric}|version:1"}
    return asdict(Column(name, True, False, ""))


def _source(old: Json, path: Path) -> Json:
    absent = {"dataset_options": {}, "synthetic": False, "data": None, "split": "test"}
    return absent | {"unsplit_is_test": False, "folds": None, "fold": None} | old


def _config(old: Json, path: Path) -> Json:
    absent: Json = {"code": None, "seed": 0, "preset": None, "inputs": ["pixels"]}
    absent |= {"image_side": 256, "image_version": 1, "test_images": None, "labeler": "builtin-1"}
    return absent | _source(old, path)


def _state(old: Json, path: Path) -> Json:
    """What it said of the trained model goes to the model's card."""
    return _without(old, "trained", "training", "files", "details", "hardware", "weights")


def _plan(old: Json, path: Path) -> Json:
    """The earliest plans name no signature, so it is that of their records."""
    new = old | {"conditions": old.get("conditions") or ""}
    if old.get("signature"):
        return new
    signatures: dict[str, list[str]] = {}
    for record in _sound_records(path.parent.glob(f"*/{FILE_NAME}")):
        signatures.setdefault(record.experiment, []).append(record.signature)
    rows = [row for row in old["results"] if isinstance(row, dict)]
    for row in rows:
        if _aside(row["experiment"]) in signatures:
            row["experiment"] = _aside(row["experiment"])
    own = [signature for row in rows for signature in signatures.get(row["experiment"], ())]
    return new | {"signature": min(own, key=lambda each: ("|text:" in each, each), default="")}


def _baseline(old: Json, path: Path) -> Json:
    """Tolerances give way to today's default, other than those that the user surely edited."""
    for row in old["rows"].values():
        for bounds in row["metrics"].values():
            size, tolerance = abs(bounds["value"]), bounds["tolerance"]
            defaults = (bounds.pop("suggested", None) or 0.02, 1e-9, 0.02, max(0.1 * size, 0.05))
            # With several seeds the default was five SDs, and the file does not hold the SD.
            may_be_default = len(row.get("seeds", ())) > 1 and tolerance > 0.05 * size
            if may_be_default or any(math.isclose(tolerance, each) for each in defaults):
                bounds["tolerance"] = None
    return old


_STEPS: dict[str, Callable[[Json, Path], Json]] = {
    "Record": _record,
    "DataSource": _source,
    "RunConfig": _config,
    "RunState": _state,
    "Plan": _plan,
    "Baseline": _baseline,
}
"""By the name of the dataclass, since most of them are defined above this module."""


def _without(values: Json | None, *keys: str) -> Json:
    return {key: value for key, value in (values or {}).items() if key not in keys}


def _sound_records(files: Iterator[Path]) -> Iterator[Record]:
    """A damaged one is named by whatever needs it."""
    for file in filter(Path.is_file, files):
        with suppress(InputError):
            yield read_record(file)


# Runs whose results a correction has changed, though their identity cannot show it

_IMAGENET_ENCODERS = {
    *("builtin", "facebook/dinov2-small", "microsoft/resnet-50"),
    *("timm/resnet18.a1_in1k", "timm/resnet101.tv_in1k"),
}


def _fault(run: Json, is_early: bool) -> Json:
    """What sets a record's run apart from today's, worded as a setting for its row's label."""
    settings, details = run.get("config", {}), run.get("details") or {}
    # Under torchrun each rank took its own studies as negatives, and one study left it none.
    has_negatives = any(settings.get(key) for key in ("irc", "irm", "textual_weight", "kb_size"))
    is_parallel = run.get("hardware", {}).get("processes", 1) != 1
    if has_negatives and is_parallel and "negatives" not in details:
        return {"negatives": "one rank"}
    # At first every encoder got ImageNet's normalisation, and was read with its channels first.
    has_encoder = is_early and {"encoder", "encoder_pretrained", "image_size"} <= settings.keys()
    if has_encoder and not _suits_imagenet(settings["encoder"], settings["image_size"]):
        return {"normalisation": "ImageNet"}
    return {}


@cache
def _suits_imagenet(encoder: str, side: int) -> bool:
    """An unlisted model of the hub counts as unsuited, since only the network could tell."""
    if encoder in _IMAGENET_ENCODERS:  # the presets', so that their records open without torch
        return True
    from methods.vision.encoders import Conventions, ImageEncoder, timm_source

    with suppress(InputError):
        if timm_source(encoder) or Path(encoder).is_dir():
            return ImageEncoder(encoder, False, side, 0).conventions == Conventions()
    return False


def _aside(experiment: str) -> str:
    return digest(experiment, "outdated")[:10]


def _run_fault(run: Path) -> Json:
    config, state = _stored(run / "config.json", "RunConfig"), run / "state.json"
    facts = config | (_stored(state, "RunState") if state.exists() else {})
    return _fault(facts, is_early="image_version" not in config)


def begun_version(out: Path, name: str, version: int, key: Callable[[int], str]) -> int | None:
    """The version under whose format 1 key an experiment has runs in `out`, if it has any.

    Its folders are called NAME-KEY-seedN, and `key` gives the KEY at any version of the method.
    Outdated runs get another key here, so that they are kept and never taken for today's.
    """
    own = key(version)
    for run in sorted(out.glob(f"{name}-{own}-seed*")):  # each before its "-corrected"
        if _is_outdated(run, own):
            _rename(run, run.name.replace(own, _aside(own)))
        elif run.name.endswith("-corrected"):
            _rename(run, run.name.removesuffix("-corrected"))
    # An encoder with conventions of its own raised the version by one.
    begun = (v for v in (version, version + 1) if any(out.glob(f"{name}-{key(v)}-seed*")))
    return next(begun, None)


def _is_outdated(run: Path, key: str) -> bool:
    with suppress(InputError, *_DAMAGE):  # which is named where the file is needed
        for card in (run / _STAGED / _CARD, run / "model" / _CARD):
            if card.is_file() and read_json(card).get("experiment") == _aside(key):
                return True
        return _is_old(run / "config.json", "RunConfig") and bool(_run_fault(run))
    return False


def _rename(run: Path, name: str) -> None:
    if not run.with_name(name).exists():
        try:
            with FileLock(run / ".lock").acquire(blocking=False):
                run.rename(run.with_name(name))
        except Timeout:
            raise InputError(f"another process is working on {run}") from None


# A run's model, whose files lay among the run's own

_CARD, _STAGED = "card.json", "model-being-upgraded"
_MARK = "HOLDS_TRAINING_REPORTS.txt"
_BESIDE_THE_MODEL = ("training-images.safetensors", _MARK)
_OF_THE_RUN = {
    *("config.json", "state.json", "log.jsonl", "error.txt", "checkpoint", "tensorboard"),
    *("predictions.jsonl", "probabilities.jsonl", "raw-answers.jsonl", "unfinished-predictions"),
    *(FILE_NAME, "per-study.csv", "validation-predictions.jsonl", "validation.json"),
    *("evaluations", _STAGED, *_BESIDE_THE_MODEL),
}
_EARLY_METHODS = {
    *("dcl", "dcl_base", "kb_align", "kb_base", "r2gen"),
    *("constant", "random", "nearest", "consensus", "guided"),
}
_EARLY_FILES = ("model.json", "weights.safetensors", "ngrams.safetensors")
_IMAGENET = {"mean": [0.485, 0.456, 0.406], "deviation": [0.229, 0.224, 0.225]}


def model(run: Path) -> tuple[Path, Json] | None:
    """The folder of a trained run's files and its card; None unless the run awaits its upgrade."""
    if (run / _STAGED / _CARD).is_file():
        return run / _STAGED, _stored(run / _STAGED / _CARD, "Card")
    if (card := _card(run)) is None:
        if _is_old(run / "config.json", "RunConfig") and (run / "state.json").exists():
            _stored(run / "state.json", "RunState")  # so that damage does not pass for untrained
        return None
    if not _completed_files(run, card):
        return run, card
    view = Path(tempfile.mkdtemp())  # the run's own folder may be read-only
    atexit.register(shutil.rmtree, view, ignore_errors=True)
    return view, _gather(run, card, view, lambda source, to: to.symlink_to(source.resolve()))


def _card(run: Path) -> Json | None:
    if not _is_old(run / "state.json", "RunState") or not (run / "config.json").is_file():
        return None
    state = _stored(run / "state.json", "RunState")
    if not state.get("trained") and state.get("details") is None:
        return None
    config = _current(run / "config.json", "RunConfig")
    try:
        source = ("dataset", "dataset_options", "synthetic", "data", "split", "unsplit_is_test")
        fault = _run_fault(run)
        return _without(config, *source, "folds", "fold") | {
            **_identity(run, config, fault),
            "training": None if fault else state.get("training"),  # no other run may borrow it
            "files": state.get("files") or _early_files(run, config["method"]),
            "details": _details(config, state.get("details")),
            "hardware": state.get("hardware", {}),
            "weights": state.get("weights", {}),
        }
    except _DAMAGE as error:
        raise InputError(f"{run} is damaged: {one_line(error)}") from error


def _identity(run: Path, config: Json, fault: Json) -> Json:
    """The part of a card that only the run's record held, or before that its folder's name."""
    dataset = {key: config[key] for key in ("synthetic", "folds", "fold")}
    dataset |= {"name": config["dataset"], "options": config["dataset_options"]}
    key = "".join(re.findall(r"-([0-9a-f]{10})-seed\d", run.resolve().name)[-1:])
    found = {"method_version": 1, "experiment": _aside(key) if fault else key, "overrides": fault}
    for record in _sound_records(run / name for name in ("validation.json", FILE_NAME)):
        found, dataset = {name: getattr(record, name) for name in found}, asdict(record.dataset)
    source = config["data"] and Path(config["data"]).name
    return found | {"trained_on": dataset | {"split": "train", "source": source}}


def _early_files(run: Path, method: str) -> dict[str, str]:
    """The earliest runs do not list their model's files. A plug-in's may have any name."""
    names = _EARLY_FILES if method in _EARLY_METHODS else {p.name for p in run.glob("[!.]*")}
    tops = [run / name for name in sorted(names) if name not in _OF_THE_RUN]
    files = [file for top in tops for file in (top, *top.rglob("*")) if file.is_file()]
    return {file.relative_to(run).as_posix(): content_digest(file) for file in files}


def _completed_files(run: Path, card: Json) -> dict[str, Json]:
    """The new content of those of the model's files that change. A damaged one never does."""
    found = {}
    for name in {"model.json", "findings.json", "adapter_config.json"} & card["files"].keys():
        with suppress(InputError, OSError, *_DAMAGE):
            old = read_json(run / name)
            is_sound = content_digest(run / name) == card["files"][name]
            if is_sound and (new := _completed(name, old)) != old:
                found[name] = new
    return found


def _completed(name: str, old: Json) -> Json:
    if name == "model.json" and "frozen_encoder" in old:
        return {"encoder_conventions": _IMAGENET | {"channels_last": False}} | old
    if name == "findings.json":
        reader = {"labeler": "builtin", "corrections": {}}
        return {"reader": reader} | old | {"calibration": {"bonus": 0.0} | old["calibration"]}
    if name == "adapter_config.json" and Path(old["base_model_name_or_path"]).is_absolute():
        return old | {"base_model_name_or_path": Path(old["base_model_name_or_path"]).name}
    return old


def _gather(run: Path, card: Json, target: Path, bring: Callable[[Path, Path], object]) -> Json:
    """Bring the model's files to `target`, and return their card."""
    for name in _originals(run, card["files"]):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        bring(run / name, target / name)
    files = dict(card["files"])
    for name, content in _completed_files(run, card).items():
        write_json(target / name, content)
        files[name] = content_digest(target / name)
    return card | {"files": files}


def _originals(run: Path, files: Json) -> list[str]:
    """The names of the model's files that are still among the run's own."""
    for name in files:
        is_inside = (run / name).parent.resolve().is_relative_to(run.resolve())
        if not is_inside or ".." in Path(name).parts or name.partition("/")[0] in _OF_THE_RUN:
            raise InputError(f"{run} is damaged: {name} cannot be a file of its model")
    return [name for name in {*files, *_BESIDE_THE_MODEL} if (run / name).is_file()]


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as partial:
        shutil.copyfile(source, partial)


def _without_quotes(run: Path, card: Json, staged: Path) -> Json:
    """DCL's model held the text of the reports that it retrieves, which is now the run's."""
    file = staged / "model.json"
    is_dcl = card["method"] in ("dcl", "dcl_base") and file.is_file()
    if not is_dcl or content_digest(file) != card["files"].get(file.name):
        return card
    with suppress(InputError, *_DAMAGE):  # which loading the model will name
        stored = read_json(file)
        quotes = {each["id"]: each.pop("report") for each in stored["assets"]["reports"].values()}
        write_json(run / "quoted-reports.json", quotes)
        write_json(file, stored)
        if card["config"].get("decoding") != "findings":
            (staged / _MARK).unlink(missing_ok=True)
    return card | {"files": card["files"] | {file.name: content_digest(file)}}


def upgrade(run: Path, shareable: Callable[[Json], Json]) -> None:
    """Store a folder in today's format. Hold its lock. `shareable` takes the paths out of a card.

    The model is copied, and its originals go only once the copy has its card. Every other step
    replaces one file, so the folder can be read, and the upgrade repeated, wherever it is killed.
    """
    staged = run / _STAGED
    if not (staged / _CARD).exists() and (card := _card(run)):
        card = _gather(run, card, staged, _copy)
        write_json(staged / _CARD, shareable(_without_quotes(run, card, staged)))
    if _is_old(run / "config.json", "RunConfig"):
        for file in sorted(run.glob("checkpoint/*.safetensors")):
            with suppress(*_DAMAGE):  # which resuming will name
                _upgrade_checkpoint(file)
    for file, kind in _json_files(run):
        with suppress(InputError):  # as in `_is_old`
            if _is_old(file, kind):
                write_json(file, _current(file, kind))
    if (staged / _CARD).exists():
        files = _stored(staged / _CARD, "Card")["files"]
        for name in _originals(run, files):
            (run / name).unlink()
        for folder in sorted({p for name in files for p in Path(name).parents[:-1]}, reverse=True):
            with suppress(OSError):  # it is gone, or the user has put something in it
                (run / folder).rmdir()
        if (run / "model").exists():
            raise InputError(f"{run / 'model'} is not the run's own; move it, and repeat this")
        staged.rename(run / "model")


def _json_files(run: Path) -> Iterator[tuple[Path, str]]:
    for folder in (*sorted(run.glob("evaluations/*/")), run):
        yield folder / "data.json", "DataSource"
        yield folder / FILE_NAME, "Record"
    yield run / "validation.json", "Record"
    yield run / "state.json", "RunState"
    yield run / "config.json", "RunConfig"


def _upgrade_checkpoint(file: Path) -> None:
    """Only the header changes. It is edited by hand since NumPy lacks some of torch's types."""
    content = memoryview(file.read_bytes())
    start = 8 + int.from_bytes(content[:8], "little")
    header, data = json.loads(bytes(content[8:start])), content[start:]
    old = header.pop("__metadata__", None) or {}

    def signed(metadata: Json) -> Json:
        own = _without(metadata, "checksum")
        total = zlib.crc32(json.dumps([sorted(header), own], sort_keys=True).encode())
        for name in sorted(header):
            total = zlib.crc32(data[slice(*header[name]["data_offsets"])], total)
        return own | {"checksum": f"{total:08x}"}

    if "checksum" in old and old != signed(old):  # the earliest have none
        return
    # Empty values leave the frozen weights and the order of the parameters unchecked.
    new = signed(old | {"frozen": ""} | ({"order": "[]"} if "position" in old else {}))
    text = json.dumps(header | {"__metadata__": new}).encode()
    text += b" " * (-len(text) % 8)
    write_bytes(file, len(text).to_bytes(8, "little") + text + data)
