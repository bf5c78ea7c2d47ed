"""The built-in datasets and the plug-ins, by name or by what is at a path."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from bench.datasets.chexpert_plus import ChexpertPlus
from bench.datasets.dataset import Dataset
from bench.datasets.iu_xray import IuXray
from bench.datasets.manifest import Custom
from bench.datasets.mimic_cxr import MimicCxr
from bench.datasets.phantom import Phantom
from bench.datasets.reader import FILE_NAME, DatasetReader, Source, changed_options
from bench.datasets.rexgradient import RexGradient
from bench.datasets.rexrank import RexRank
from metrics.base import plugins
from metrics.base.errors import InputError, unknown
from metrics.base.settings import parse_pairs, split_list

_log = logging.getLogger(__name__)

GROUP = "bench.datasets"
BUILT_IN: dict[str, type[DatasetReader]] = {
    "phantom": Phantom,
    "iu_xray": IuXray,
    "mimic_cxr": MimicCxr,
    "chexpert_plus": ChexpertPlus,
    "rexgradient": RexGradient,
    "rexrank": RexRank,
    "custom": Custom,
}
Entry = tuple[str, type[DatasetReader]]
"""A dataset's name and its reader."""


def available() -> dict[str, str]:
    """Each dataset's name and summary. No plug-in is imported."""
    found = {name: (cls.__doc__ or "").splitlines()[0] for name, cls in BUILT_IN.items()}
    return found | dict.fromkeys(_installed(), "An installed plug-in.")


def find(spec: str | type[DatasetReader]) -> Entry:
    """The dataset that a name, a FILE.py:CLASS or a class stands for."""
    if not isinstance(spec, str):
        name, cls = getattr(spec, "__name__", repr(spec)), spec
    elif spec in BUILT_IN:
        return spec, BUILT_IN[spec]
    elif plugins.is_file_spec(spec) or spec in _installed():
        plug_in = plugins.load_class(spec, "dataset", GROUP)
        name, cls = plug_in.name, plug_in.cls
    else:
        raise unknown("dataset", spec, available())
    if not (isinstance(cls, type) and issubclass(cls, DatasetReader)):
        raise InputError(f"{name} is not a subclass of bench.datasets.DatasetReader")
    if cls.__abstractmethods__:
        raise InputError(f"{name} lacks the method {min(cls.__abstractmethods__)}")
    if name in BUILT_IN:
        raise InputError(f"{name} is the name of a built-in dataset; rename the class")
    return name, cls


def load_dataset(
    spec: str | type[DatasetReader] | None = None,
    path: Path | str | None = None,
    options: Mapping[str, Any] = {},
    *,
    unsplit_is_test: bool = False,
) -> Dataset:
    """Read a dataset's reports and splits. Its images are decoded only when they are asked for.

    spec: NAME or FILE.py:CLASS, either of which may end in :KEY=VALUE,…, or a `DatasetReader`
        class. Without one, the dataset is recognised by what is at `path`, or else is phantom.
    path: the dataset's folder, or a manifest. Without one, iu_xray is downloaded.
    options: the dataset's options; those in `spec` come first.
    unsplit_is_test: take data that has no split of its own whole, as the test split.
    """
    spec, text = plugins.split_options(spec) if isinstance(spec, str) else (spec, "")
    entry = None if spec is None else find(spec)
    source = None if path is None else Source(Path(path).expanduser())
    if source and not source.path.exists():
        raise InputError(f"there is no {source.path}")
    name, cls = entry or (_recognise(source) if source else find("phantom"))
    pairs = parse_pairs(split_list(text), f"{name}:")
    if pairs and not cls.Options.keys():
        raise InputError(f"{name} has no options")
    settings = cls.Options.parse({**options, **pairs})
    reader = cls(name, settings, unsplit_is_test)
    dataset = reader.load(source) if source else reader.load_without_data()
    if not isinstance(dataset, Dataset):
        raise InputError(f"{name}.load must return what self.dataset(...) gives")
    places = tuple(item.name for item in fields(settings) if item.metadata.get("file"))
    # A run stores its options, and may be opened again from another folder.
    changed = {
        key: _anchored(value) if key in places else value
        for key, value in changed_options(settings).items()
    }
    is_own = cls is Custom or name not in BUILT_IN
    return replace(
        dataset,
        name=name,
        text=cls.text,
        whole_references=is_own and cls.text is DatasetReader.text,
        options=changed,
        places=places,
    )


def load_stored_dataset(
    name: str,
    path: Path | None,
    options: Mapping[str, Any] = {},
    *,
    unsplit_is_test: bool = False,
) -> Dataset:
    """`load_dataset` for a name from a run folder or record, which may never load a file."""
    if name not in available():
        raise InputError(
            f"the dataset {name!r} is neither built in nor installed; "
            "name its code with --dataset FILE.py:CLASS, and its files with --data"
        )
    return load_dataset(name, path, options, unsplit_is_test=unsplit_is_test)


def _anchored(place: Any) -> Any:
    path = os.path.expanduser(str(place))  # noqa: PTH111 (a plug-in's may be any text)
    return str(Path(path).resolve()) if os.path.exists(path) else place  # noqa: PTH110


def _installed() -> list[str]:
    return [name for name in plugins.installed(GROUP) if name not in BUILT_IN]


def _recognise(source: Source) -> Entry:
    for name, cls in _candidates(source):
        if cls.recognise(source):
            return name, cls
    raise InputError(
        f"{source.path} has no {FILE_NAME}, and no files of a dataset that `list` names; "
        "for your own data, --data is the manifest itself"
    )


def _candidates(source: Source) -> Iterator[Entry]:
    """The particular datasets first, since `custom` takes any manifest."""
    with_r2gens, others = ["mimic_cxr", "iu_xray"], ["chexpert_plus", "rexgradient", "rexrank"]
    # The first two take any JSON file for R2Gen's annotation, and refuse it if it is not.
    yield from map(find, others + with_r2gens if source.path.is_file() else with_r2gens + others)
    for name in _installed():
        try:
            yield find(name)
        except InputError as error:  # a broken plug-in must not block other data
            _log.warning(str(error))
    yield find("custom")
