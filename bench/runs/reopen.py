"""The references that stored records were scored against."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.datasets import download
from bench.datasets.dataset import Dataset
from bench.datasets.files import locate
from bench.datasets.reader import FILE_NAME, Source
from bench.runs.folder import DataSource, RunFolder
from leaderboards.record import Record
from leaderboards.rows import dataset_title
from metrics.base.errors import InputError
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import Labeler
from metrics.core.signature import parts, text_fingerprint


def reopen(records: Sequence[Record], folders: Sequence[RunFolder], data: Path | None) -> Dataset:
    """The dataset of records with one signature, from `data` or from where one of `folders` found
    it. It is an error if its references are no longer those that were scored. Nothing is
    downloaded."""
    facts, signature = records[0].dataset, records[0].signature
    sources = [f.read_source() for f in folders if f.config.exists() or f.source.exists()]
    sources.sort(key=lambda each: (not (each.data and Path(each.data).exists()), not each.data))
    source = next(iter(sources), DataSource(dataset=facts.name, dataset_options=facts.options))
    path = data.expanduser() if data else Path(source.data) if source.data else None
    if path and not data and not path.exists():
        raise InputError(f"the data of {facts.name} is no longer at {path}; give --data PATH")
    if facts.name == "iu_xray":
        _refuse_download(path, source)
    source = replace(source, folds=facts.folds, fold=facts.fold)
    dataset = source.load(None if facts.synthetic else path)

    scorer = dataset.scorer(facts.split or "test", protocol=parts(signature)["protocol"])
    now = parts(scorer.signature) | {"text": text_fingerprint(scorer.ids, scorer.raw)}
    signed = {signature, *(column.signature for r in records for column in r.columns.values())}
    for then in map(parts, signed):
        if any(
            then[k] != now.get(k) for k in ("split", "references", "text", "folds") if k in then
        ):
            raise InputError(
                f"the references of {dataset_title(facts)} are not those that were scored; "
                "give the data as it was with --data"
            )
    return dataset


def built_in_labeler(signature: str) -> Labeler | None:
    """The one that a signature names. Any other may need a program or weights."""
    labelers = map(load_labeler, ("builtin", "builtin:chexpert"))
    return next((each for each in labelers if each.name == parts(signature)["labeler"]), None)


def _refuse_download(path: Path | None, source: DataSource) -> None:
    """IU-Xray's reader fetches whatever it lacks, which NLM's and Kaggle's layouts always do."""
    stored = {file.name for file in download.default_folder().glob("*")}
    if path is None:
        images = {download.IMAGES.name, download.IMAGES.name.removesuffix(".tgz")}
        if not (images & stored and {download.REPORTS.name, download.SPLIT.name} <= stored):
            raise InputError("this needs the reports and images of iu_xray; give --data PATH")
    elif path.exists() and not (
        source.dataset_options.get("split_file")
        or Source(path).annotation_file
        or locate(Source(path).folder, FILE_NAME)
        or download.SPLIT.name in stored
    ):
        raise InputError(
            f"this downloads nothing, and {path} has no {FILE_NAME} to give the split; "
            "give --data a folder that has one"
        )
