"""Datasets by name, in whichever layout is found at a path."""

import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bench.datasets import manifest
from bench.datasets.annotation import FILE_NAME, read_annotation
from bench.datasets.dataset import Dataset, Sample
from bench.datasets.iu_xray import layouts as iu_xray
from bench.datasets.mimic_cxr import layouts as mimic_cxr
from bench.datasets.phantom.studies import phantom
from bench.datasets.search import locate
from metrics.base.errors import InputError, unknown
from metrics.base.settings import Config, parse_pairs, split_list

DATASETS = {
    "phantom": "synthetic chest pictures, drawn on the spot (the default)",
    "iu_xray": "IU-Xray in R2Gen's, NLM's or Kaggle's layout; downloaded if there is no --data",
    "mimic_cxr": "MIMIC-CXR in R2Gen's or PhysioNet's layout (untested on the real files)",
    "custom": "your own data: --data is a CSV or JSON Lines manifest",
}
OPTIONS: dict[str, type[Config]] = {
    "phantom": Config,
    "iu_xray": iu_xray.Options,
    "mimic_cxr": mimic_cxr.Options,
    "custom": manifest.Options,
}


def load_dataset(spec: str | None, path: Path | None, options: Mapping[str, Any] = {}) -> Dataset:
    """`spec` is NAME or NAME:KEY=VALUE,…. Without one, the name follows from what is at `path`."""
    name, _, text = (spec or "").partition(":")
    if spec is not None and name not in DATASETS:
        raise unknown("dataset", name, DATASETS)
    if path is not None and not (path := path.expanduser()).exists():
        raise InputError(f"there is no {path}")
    file = path and _annotation(path)
    samples = read_annotation(file) if file else None
    name = name or _recognise(path, samples)
    settings = _options(name, text, options)
    changed = {k: v for k, v in asdict(settings).items() if v != getattr(OPTIONS[name](), k)}

    if name == "phantom":
        if path is not None:
            raise InputError("phantom is drawn on the spot, and takes no --data")
        return phantom()
    if file and samples:
        if name == "custom":
            dataset = manifest.from_annotation(samples, file, settings)
        elif changed:
            raise InputError(
                f"{next(iter(changed))} does not apply to R2Gen's layout, as in {file}"
            )
        else:
            dataset = (iu_xray if name == "iu_xray" else mimic_cxr).from_annotation(samples, file)
    elif name == "iu_xray":
        dataset = iu_xray.from_sources(path and _folder(path), settings)
    elif path is None:
        raise InputError(f"{name} needs --data PATH")
    elif name == "mimic_cxr":
        dataset = mimic_cxr.from_physionet(_folder(path), settings)
    elif path.suffix.lower() in manifest.SUFFIXES:
        dataset = manifest.from_manifest(path, settings)
    else:
        raise InputError(f"{path} is not a manifest: a .csv, .tsv or .jsonl file")
    return replace(dataset, options=changed)


def _folder(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _annotation(path: Path) -> Path | None:
    """R2Gen's annotation file, unless it is there only to give NLM's or Kaggle's files a split."""
    if path.is_file():
        return path if path.suffix.lower() == ".json" else None
    file = path / FILE_NAME
    if not file.is_file():
        nested = [each for each in path.glob(f"*/{FILE_NAME}") if each.with_name("images").is_dir()]
        return nested[0] if len(nested) == 1 else None
    has_own_images = any(path.glob("images/*/0.*"))
    return file if has_own_images or not locate(path, *iu_xray.MARKS) else None


def _recognise(path: Path | None, samples: dict[str, list[Sample]] | None) -> str:
    if path is None:
        return "phantom"
    if samples:
        first = samples["train"][0]
        if re.match(r"CXR\d+_", first.id):
            return "iu_xray"
        return "mimic_cxr" if re.search(r"p\d\d/p\d{8}/s\d{8}/", first.images[0]) else "custom"
    if path.is_file() and path.name not in iu_xray.MARKS and not path.match("mimic-cxr-*"):
        return "custom"
    if locate(_folder(path), *mimic_cxr.table_names("split")):
        return "mimic_cxr"
    if locate(_folder(path), *iu_xray.MARKS):
        return "iu_xray"
    raise InputError(
        f"{path} has no {FILE_NAME}, and no files of IU-Xray or MIMIC-CXR; "
        "for your own data, --data is the manifest itself"
    )


def _options(name: str, text: str, given: Mapping[str, Any]) -> Any:
    pairs = parse_pairs(split_list(text), f"{name}:")
    if pairs and not OPTIONS[name].keys():
        raise InputError(f"{name} has no options")
    return OPTIONS[name].parse({**given, **pairs})
