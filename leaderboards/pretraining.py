"""Whether what a model was pretrained on holds the studies that it is scored on. A public dataset
goes by several names, and also arrives in other people's files, where its ids give it away."""

import re
from collections.abc import Iterable, Sequence

_NAMES = {
    "iu_xray": r"iu(xray|cxr)?|open ?i|indiana|nlm ?cxr",
    "mimic_cxr": r"mimic(cxr)?(jpg)?",
    "chexpert_plus": r"chexpert(plus)?",
    "rexgradient": r"rex ?gradient(160k)?",
}
_IDS = {
    "iu_xray": r"\d_IM-\d{4}",
    "mimic_cxr": r"[0-9a-f]{8}(-[0-9a-f]{8}){4}|(\b|_)s5\d{7}(\b|_)",
    "chexpert_plus": r"patient\d{5}[_/]study\d",
}
_MIXTURES = {r"rrg ?24|interpret ?cxr": ("iu_xray", "chexpert_plus", "mimic_cxr")}
_SPLITS = {"train": "train", "training": "train", "val": "val", "validation": "val", "test": "test"}
_IDS_READ = 200


def declared(value: object) -> list[str]:
    """The names in a method's `pretrained_on`, which is a list, or one text with commas."""
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return []
    return [each.strip() for each in items if isinstance(each, str) and each.strip()]


def corpus_of(ids: Sequence[str]) -> str | None:
    """The public dataset that these ids, or some of them, are from."""
    some = [str(each) for each in ids[:: len(ids) // _IDS_READ + 1]]
    found = (name for name, form in _IDS.items() if any(re.search(form, each) for each in some))
    return next(found, None)


def corpora(name: str) -> set[str]:
    """The public datasets that a name stands for."""
    words = _words(name)
    found = {corpus for corpus, form in _NAMES.items() if re.search(rf"\b({form})\b", words)}
    mixed = (own for form, own in _MIXTURES.items() if re.search(rf"\b({form})\b", words))
    return found.union(*mixed)


def overlapping(
    names: Iterable[str], dataset: str, corpus: str | None, standard_split: str | None
) -> list[str]:
    """Those of `names` that may hold the studies that were scored.

    standard_split: which split of the dataset's standard ones they are, if that is known. Only then
        does a name such as `mimic_cxr:train` rule them out.
    """
    scored, found = corpora(dataset) | {corpus}, []
    for name in names:
        whole, _, split = name.rpartition(":")
        split = _SPLITS.get(_words(split), "")
        whole = whole if split else name
        is_same = corpora(whole) & scored or _words(whole) == _words(dataset)
        # A mixture has splits of its own, which are not those of its parts.
        is_apart = split and standard_split not in (None, split) and len(corpora(whole)) < 2
        if is_same and not is_apart:
            found.append(name)
    return found


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))
