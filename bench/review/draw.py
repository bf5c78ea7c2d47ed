"""A review's page and key, from run folders and their dataset."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

from bench.report.cases import Written, pictures, read_board
from bench.review.key import Key, Shown, Study
from bench.runs.folder import RunFolder
from bench.runs.search import find_records
from leaderboards.record import Record
from leaderboards.render.review import Sheet, review_page
from leaderboards.rows import Board, make_boards
from metrics.base.errors import InputError, first_few
from metrics.base.storage import digest, write_json, write_text
from metrics.core.prose import restore_prose

_log = logging.getLogger(__name__)

_LETTERS = "ABCDEFGHIJKL"
"""A report's letter is also its key on the page, which has other uses for later ones."""
_SIDE = 1024
"""The longer side of an image, at most."""
_HEADING = r"(?:findings?|impressions?|conclusions?|report)"
_SENTENCE = r"(?:\A|(?<=\.))\s*"
_ONE_STYLE = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in [
        (r"(?i)<unk>|_{3,}|\bx{4,}\b", " xxxx "),
        (r"(?<=\d) ?\. (?=\d+ ?[cm]m\b)", "."),  # a decimal that a tokeniser took apart
        (r"(?<![\w.])\.(?=\d)", "0."),
        (r"^[ \t]*(?:[-*•#]+|\d\d?[.)]) ", ". "),  # a list's item
        (r"[*_`'\u2019]", ""),
        (rf"(?i)(?:^|(?<=\.)) *{_HEADING} *(?::|$)|\bimpression ?:", ". "),
        # The ends of sentences. A line that was only wrapped goes on in lower case.
        (r"\n\s*\n|\n(?= *[A-Z][a-z])|[;!]|(?<!\d)\.|\.(?!\d)", " . "),
        (rf"{_SENTENCE}\d\d?(?: \.|\)) ", " "),  # a list's number within a line
        # Headings that tokenising left without their colons.
        (rf"(?i){_SENTENCE}impression (?!o[fn] )", " "),
        (r"(?i)\A\s*findings (?!(?:are|of|in|may|consistent|compatible|suggest\w*) )", " "),
        (r"(?<=\d) ?([-/]) ?(?=\d)", r"\1"),
        # Any other punctuation, unless it has a meaning, as in 4-6, 1/3, <5 mm and ?pneumonia.
        (r"(?<!\d)[-/]|[-/](?!\d)|[<>](?! ?\d)|[^-/<>\w.%?+≤≥×]", " "),
    ]
]


@dataclass(frozen=True)
class Drawn:
    """A new review: the `page` is for the readers, and the `key` stays with the researcher."""

    page: Path
    key: Path
    methods: list[str]
    ids: list[str]
    """Of the studies, in the page's order."""

    def __str__(self) -> str:
        return (
            f"Wrote {self.page}, with {len(self.ids):,} studies. Send it to each reader, if the "
            f"dataset's licence allows.\nWrote {self.key}. Keep it from the readers: "
            "it names the methods, and `review read` needs it."
        )


def one_style(report: str) -> str:
    """The words alone, in sentences. What tokenising deletes cannot be put back into one method's
    reports, so it is taken out of all.

    >>> one_style("**FINDINGS:**\\n- No effusion, or right-sided PTX\\n- A 1.5 cm nodule")
    'No effusion or right sided ptx. A 1.5 cm nodule.'
    >>> one_style("no effusion or right-sided ptx . a 1.5 cm nodule .")
    'No effusion or right sided ptx. A 1.5 cm nodule.'
    """
    report = "\n".join(report.splitlines())
    for pattern, replacement in _ONE_STYLE:
        report = pattern.sub(replacement, report)
    return restore_prose(f"{report.lower()} .").lstrip(". ")


def draw(sources: Sequence[Path], out: Path, count: int, seed: int, data: Path | None) -> Drawn:
    key_file = out.with_name(f"{out.stem}-key.json")
    if out.suffix.lower() != ".html":
        raise InputError(f"--out names the page, which is an .html file, and {out} is not one")
    if count < 1:
        raise InputError("a review needs at least one study")
    for path in (key_file, out):
        if path.exists():
            raise InputError(
                f"{path} exists already, and readers may have begun; choose another --out"
            )
    board, records = _board(sources)
    split, scorer, written = read_board(board, records, data, list(board.columns))
    written.sort(key=lambda each: each.row.label)
    methods = [each.row.label for each in written]

    # A larger sample starts with the smaller one. Rows that are images of one study count once.
    order = sorted(range(len(split.ids)), key=lambda place: digest(seed, split.ids[place]))
    first: dict[str, int] = {}
    for place in order:
        first.setdefault(split.study_ids[place], place)
    places = list(first.values())[:count]
    if len(places) < count:
        _log.info(f"note: {board.title} has only {len(places):,} studies, so all are drawn")

    # The seed is easy to guess, so the reports' order rests on what no reader has.
    secret = digest(seed, methods, split.ids, [each.reports for each in written])
    sheets, studies = [], []
    for place, images in zip(places, pictures(split, places, _SIDE), strict=True):
        authors = defaultdict(list)
        for each in written:
            authors[one_style(each.reports[place])].append(each)
        texts = sorted(authors, key=lambda text: digest(secret, place, text))
        lettered = dict(zip(_LETTERS, texts, strict=False))
        sheets.append(Sheet(images, split.reports[place], lettered))
        shown = {letter: _shown(authors[text], place) for letter, text in lettered.items()}
        studies.append(Study(split.ids[place], int(scorer.studies[place]), shown))
    _warn_of_repeats(written, places)

    review = digest(secret, [sheet.reports for sheet in sheets])[:16]
    metrics = {name: board.direction(name) for each in written for name in each.scores}
    folders = [each.folder.path.resolve().name for each in written]
    key = Key(review, board.title, board.signature, seed, methods, folders, metrics, studies)
    page = review_page(review, sheets)
    write_json(key_file, asdict(key.sealed()))
    write_text(out, page)
    _log.info(f"the methods, each with its first seed, are {'; '.join(methods)}")
    return Drawn(out, key_file, methods, [study.id for study in studies])


def _board(sources: Sequence[Path]) -> tuple[Board, dict[Path, Record]]:
    """Of the folders that are named, or that stand right in those: not their other evaluations."""
    files = []
    for path in sources:
        folders = [RunFolder(path), *map(RunFolder, sorted(path.glob("*/")))]
        own = [each.result for each in folders if (r := each.record()) and not r.dataset.fold]
        if not own:
            raise InputError(
                f"{path} is not the folder of a finished run, a whole cross-validation or a saved "
                "row, and holds none"
            )
        files += own
    if not (records := find_records(files)):
        raise InputError("name the run folders or saved rows to review")
    board, *others = make_boards(records.values())
    if others:
        one, other = (f"{each.rows[0].label} on {each.title}" for each in (board, others[0]))
        raise InputError(
            f"{one} and {other} were not scored on the same studies in the same way; "
            "name only folders that stand in one table of the leaderboard"
        )
    if absent := [p.parent for p in records if not RunFolder(p.parent).predictions.exists()]:
        raise InputError(f"there are no predictions in {first_few(list(map(str, absent)))}")
    if len(board.rows) > len(_LETTERS):
        raise InputError(
            f"a review takes {len(_LETTERS)} methods at most, not {len(board.rows)}; name fewer"
        )
    return board, records


def _shown(authors: Sequence[Written], place: int) -> Shown:
    scores = defaultdict(list)
    for each in authors:
        for name, values in each.scores.items():
            if (value := values[place]) is not None:
                scores[name].append(value)
    # Rounded, so that scores that are equal but for their last bits are ties.
    means = {name: float(f"{fmean(own):.10g}") for name, own in scores.items()}
    return Shown([each.row.label for each in authors], means)


def _warn_of_repeats(written: Sequence[Written], places: Sequence[int]) -> None:
    for each in written:
        most = max(Counter(each.reports[place] for place in places).values())
        if most > max(2, len(places) / 2):
            _log.warning(
                f"{each.row.label} wrote one report for {most} of the {len(places)} studies, "
                "so readers may come to recognise it"
            )
