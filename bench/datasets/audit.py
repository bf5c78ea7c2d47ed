"""What to know about a dataset before believing a score on it."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from itertools import combinations

from bench.datasets.dataset import Dataset
from bench.datasets.image_cache import BadImages, checksums
from bench.datasets.samples import UNNAMED
from leaderboards.render.formats import printable
from methods.interface import Runtime, Studies
from metrics.base.cache import cache_folder
from metrics.base.errors import first_few
from metrics.base.progress import Progress


@dataclass(frozen=True)
class DataCheck:
    """What `check_data` found. As text, it is what the command prints."""

    facts: list[str]
    """Sentences on the splits' sizes, on what they hold, and on what could be checked."""
    leaks: list[str]
    """A sentence for each kind of thing that two splits share."""
    bad_images: dict[str, str]
    """The message of each file that cannot be read."""

    def __str__(self) -> str:
        leaks = [f"warning: {line}" for line in self.leaks]
        return "\n".join(map(printable, [*self.facts, *leaks, *self.bad_images.values()]))


def check(dataset: Dataset) -> DataCheck:
    """Decodes every image, into the cache that runs will use."""
    lines, studies, faults = [*facts(dataset), *_context(dataset)], None, {}
    try:
        studies = dataset.studies(Runtime(cache=cache_folder(), progress=Progress()))
    except BadImages as error:
        faults = error.faults
    found = leaks(dataset, studies)
    if len(dataset.splits) > 1:
        patients = [name for rows in dataset.splits.values() for name in rows.patients or [UNNAMED]]
        has_patients = not any(name.startswith(UNNAMED) for name in patients)
        checked = {"patient": has_patients, "study": True, "image": bool(studies)}
        if not found:
            lines.append(f"no {' or '.join(filter(checked.get, checked))} is in two splits")
        if not has_patients:
            lines.append("patients are not named, so one may be in two splits")
    if studies:
        images = " / ".join(f"{len(each.pixels):,}" for each in studies.values())
        lines.append(f"{images} images, all readable; {studies['test'].views.shape[1]} to a study")
    return DataCheck(lines, found, faults)


def facts(dataset: Dataset) -> list[str]:
    """Its size and its kind of split, and how many test reports could be copied from training."""
    sizes = " / ".join(f"{len(rows.ids):,}" for rows in dataset.splits.values())
    title = f"dataset {dataset.name}"
    if dataset.synthetic:
        title += " (synthetic)"
    if dataset.standard_split is not None:
        title += " (the standard split)" if dataset.standard_split else " (NOT the standard split)"
    if dataset.truth:
        labels = ", ".join(dataset.truth.covered)
        return [f"{title}: {sizes} studies, all for testing", f"no reports, and labels of {labels}"]
    if "train" not in dataset.splits:
        return [f"{title}: {sizes} studies, all for testing"]
    known = set(dataset.tokenised)
    test = dataset.text.tokenise(dataset.splits["test"].reports)
    seen = sum(report in known for report in test) / len(test)
    lines = [
        f"{title}: {sizes} studies for training / validation / test",
        f"{seen:.0%} of the test reports are in the training split word for word",
    ]
    if dataset.drawn_split:
        columns = list(dataset.splits["test"].attributes)
        among = f" among the further columns {first_few(columns, 12)}" if columns else ""
        lines.append(f"no split was found{among}, so the studies were divided at random")
    return lines


def _context(dataset: Dataset) -> list[str]:
    """How many rows of each split have what a method may ask for besides the images."""
    splits = dataset.splits.values()
    known = {
        "an indication": [sum(map(bool, split.indications or ())) for split in splits],
        "a view position": [sum(map(any, split.positions or ())) for split in splits],
        "a date": [sum(map(bool, split.dates or ())) for split in splits],
    }
    return [
        f"{' / '.join(f'{count:,}' for count in counts)} have {what}"
        for what, counts in known.items()
        if any(counts)
    ]


def leaks(dataset: Dataset, studies: Mapping[str, Studies] | None) -> list[str]:
    """The patients, studies and pictures that two splits share."""
    splits = dataset.splits.items()
    found = _shared("patients", {name: dict.fromkeys(s.patients or ()) for name, s in splits})
    found += _shared("studies", {name: dict.fromkeys(s.study_ids) for name, s in splits})
    if studies is not None:
        pictures: dict[str, Mapping[Hashable, str | None]] = {}
        for name, split in splits:
            sums = checksums(studies[name])[studies[name].views].tolist()
            pictures[name] = {s: i for i, own in zip(split.ids, sums, strict=True) for s in own}
        found += _shared("images", pictures)
    return found


def _shared(kind: str, items: Mapping[str, Mapping[Hashable, str | None]]) -> list[str]:
    """`items` has, for each split, its things, each with the id to name it by if it needs one."""
    lines = []
    for one, other in combinations(items, 2):
        both: Collection[Hashable] = [item for item in items[other] if item in items[one]]
        if names := [items[other][item] or item for item in both]:
            lines.append(f"{one} and {other} share {len(names):,} {kind}: {first_few(names)}")
    return lines
