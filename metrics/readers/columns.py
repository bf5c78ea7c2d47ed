"""Which column of a file holds the reports of one side."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

from metrics.base.errors import InputError, first_few
from metrics.readers import names
from metrics.readers.delimited import NO_NAME, could_be_name
from metrics.readers.markup import is_instruction
from metrics.readers.missing import observes
from metrics.readers.names import Side, role
from metrics.readers.table import Table, split_names

_log = logging.getLogger(__name__)

FLAGS: dict[Side, str] = {"prediction": "--column", "reference": "--reference-column"}
NEARLY_ALL = 0.8
_NO_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())
_TRUTHS = ("reference", "label")


@dataclass(frozen=True)
class Choice:
    """The columns whose text is joined, and what the user should know of the choice."""

    columns: list[str]
    warning: str | None = None
    note: str | None = None

    def announced(self) -> list[str]:
        if self.warning:
            _log.warning(self.warning)
        elif self.note:
            _log.info(self.note)
        return self.columns


def plain(text: str) -> str:
    """A report's letters alone, which cleaning and tokenising leave as they were."""
    text = text.lower().replace("<unk>", "")
    if text.isascii():  # the same, and much faster
        return text.encode().translate(None, _NO_LETTERS).decode()
    return re.sub(r"[\W\d_]+", "", text)


def choose_column(
    table: Table,
    side: Side,
    option: str | None = None,
    references: Sequence[str] = (),
    both_sides: bool = False,
    taken: Sequence[str] = (),
) -> Choice:
    """The column that `option` names, or else the only one that can hold the reports of `side`.

    A column of the predictions' file that repeats the `references` is passed over. `both_sides`
    says that this file also holds the other side, and `taken` in which columns, if that is known.
    """
    if named := split_names(option):
        if named == ["report"] and "report" not in table.names and NO_NAME in table.names:
            return Choice([NO_NAME])
        if not set(named) <= set(table.names):
            raise _no_column(table, side, option)
        return Choice(named)
    if NO_NAME in table.names and len(table.names) > 1 and not taken:
        return Choice([NO_NAME])
    found = candidates(table, side, taken)
    if not found:
        raise _no_column(table, side, None)
    name, warning = _settle(table, side, found, references, both_sides)
    note = None
    if (impression := _impression(name)) != name and impression in table.names:
        note = (
            f"note: only the findings in {table.path} are read; "
            f"{FLAGS[side]} {name}+{impression} adds the impression"
        )
    return Choice([name], warning, note)


def candidates(table: Table, side: Side, taken: Sequence[str] = ()) -> list[str]:
    """The columns that could hold the reports of `side`, beside those `taken` by the other."""
    if side == "prediction" and (answers := list(filter(names.names_an_answer, table.names))):
        return answers
    other = "reference" if side == "prediction" else "prediction"
    possible = [n for n in table.names if role(n) not in (other, "prompt", "aside")]
    possible = [name for name in possible if name not in (*names.IDS, *taken)]
    # The standard splits score the findings; the impression is added only on request.
    impressions = {_impression(name) for name in table.names if "findings" in name}
    possible = [name for name in possible if name not in impressions]
    if len(table.names) == 1:
        cells = table.sample(table.names[0])
        return (
            [] if len(cells) > 1 and _is_numbers(cells) and not role(table.names[0]) else possible
        )
    texts = [name for name in possible if table.is_text(name) and not is_prompt(table, name)]
    # Beside sentences, phrases such as "PA and lateral" are attributes of the study.
    phrases = [n for n in texts if not role(n) and all(map(could_be_name, table.sample(n)))]
    if len(phrases) < len(texts):
        texts = [name for name in texts if name not in phrases]
    labels = [name for name in texts if role(name) == "label"]
    texts = [name for name in texts if name not in labels]
    # A chat's last message repeats the answer in some files, and the truth in others.
    others = taken or [n for n in table.names if side == "prediction" and role(n) in _TRUTHS]
    echoes = [n for n in texts if "." in n and any(_same(table, n, name) for name in others)]
    if len(echoes) < len(texts + labels):
        texts = [name for name in texts if name not in echoes]
    # A known name is believed even if its reports are blank or a word long.
    terse = [name for name in possible if name not in texts]
    own = [n for n in terse if n in names.OWN[side] and not _is_numbers(table.sample(n))]
    outputs = ("prediction", "output") if side == "prediction" else ()
    blank = [n for n in terse if role(n) in outputs and n not in own and table.is_blank(n)]
    general = [name for name in names.EITHER if name in terse]
    has_better = own or any(role(name) in (side, "output", "report") for name in texts)
    texts += [*own, *blank, *([] if has_better else general[:1])]
    # Lists of findings look like text, but fine-tuning code also calls its references "label".
    if side == "reference" and not all(role(name) == "output" for name in texts):
        labels = [name for name in labels if _reads_as_reports(table, name)]
    return texts + labels if side == "reference" else texts


def is_prompt(table: Table, name: str) -> bool:
    """Whether a column holds what the model was asked."""
    if role(name) is not None or name == NO_NAME:
        return role(name) == "prompt"
    cells = table.sample(name)
    return 0 < len(set(cells)) <= len(cells) / 2 and all(map(is_instruction, cells))


def repeats(cells: Sequence[str], references: Sequence[str]) -> bool:
    """Whether nearly all `cells` are references, or hold one among other sections."""
    if not cells or not references:
        return False
    known = set(map(plain, set(references))) - {""}
    sections = (re.split(r"(?i)\b(?:findings|impression)\s*:", cell) for cell in cells)
    hits = sum(
        plain("".join(parts)) in known or any(plain(part) in known for part in parts)
        for parts in sections
    )
    return hits >= NEARLY_ALL * len(cells)


def _settle(
    table: Table, side: Side, found: list[str], references: Sequence[str], both_sides: bool
) -> tuple[str, str | None]:
    if len(found) == 1:
        return found[0], None
    # ReXrank's "report" joins its sections.
    if {"section_findings", "report"} <= set(found) and _holds(table, "report", "section_findings"):
        return _settle(table, side, [n for n in found if n != "report"], references, both_sides)
    own = [name for name in found if role(name) == side]
    general = [name for name in names.EITHER if name in found]
    outputs = [name for name in found if role(name) == "output" and side == "prediction"]
    if worded := [name for name in own if table.is_text(name)]:
        name = _only(table, side, [n for n in worded if n in names.OWN[side]] or worded)
        # "target" may hold classes, such as "No Finding".
        is_doubtful = names.names_a_sideline(name) or all(map(could_be_name, table.sample(name)))
        rivals = found if is_doubtful and not both_sides else worded
        return name, _others(table, side, name, rivals, references)
    copies = [name for name in found if repeats(table.sample(name), references)]
    if own:  # of single words, which may be classes
        rest = [n for n in found if n not in copies and not (both_sides and role(n) == "report")]
        return _only(table, side, rest or own), None
    # "answer" is the truth in some tools and the model's in others, so the references decide.
    if general and "answer" in found and "answer" not in copies and not both_sides:
        outputs = outputs or (["answer"] if set(general) <= set(copies) else [])
    if outputs and (both_sides or all(name in copies for name in general)):
        return _only(table, side, outputs), None
    if general and general[0] not in copies:
        # A cleaned report may stand beside the raw output that it was cut from.
        rivals = [n for n in outputs if not _holds(table, n, general[0])]
        rivals += [n for n in general[1:] if "findings" not in n and n not in copies]
        name = _only(table, side, [general[0], *rivals])
    else:
        rest = [name for name in found if name not in copies]
        name = _only(table, side, found if general or len(rest) != 1 else rest)
    return name, _others(table, side, name, found, references)


def _others(
    table: Table, side: Side, name: str, found: list[str], references: Sequence[str]
) -> str | None:
    """A warning of text that is passed over. Text that could as well be the reports is an error."""
    rivals = [
        other
        for other in found
        if (_reads_as_reports(table, other) or (side == "reference" and role(other)))
        and not (_holds(table, other, name) or repeats(table.sample(other), references))
    ]
    _only(table, side, list(dict.fromkeys([name, *rivals])))
    if not (others := [other for other in found if not _same(table, other, name)]):
        return None
    return (
        f"the {side}s in {table.path} are taken from {name!r}, but there is text in "
        f"{first_few(others, 8)} too; name the right column with {FLAGS[side]}"
    )


def _only(table: Table, side: Side, found: list[str]) -> str:
    if not all(_same(table, name, found[0]) for name in found[1:]):
        raise InputError(
            f"{table.path}: the {side}s could be in {first_few(found, 8)}; "
            f"name the column with {FLAGS[side]}"
        )
    return found[0]


def _same(table: Table, one: str, other: str) -> bool:
    return one == other or table.cells(one) == table.cells(other)


def _reads_as_reports(table: Table, name: str) -> bool:
    """Whether most cells are sentences about a chest, and not lists of findings or other notes."""
    cells = [cell.lower() for cell in table.sample(name)]
    prose = [cell for cell in cells if re.search(r"\.(\s|$)|\b(is|are)\b", cell)]
    return 2 * sum(map(observes, prose)) >= len(cells) > 0


def _holds(table: Table, outer: str, inner: str) -> bool:
    pairs = list(zip(table.cells(outer), table.cells(inner), strict=True))[:200]
    return sum(plain(part) in plain(whole) for whole, part in pairs) >= NEARLY_ALL * len(pairs)


def _impression(name: str) -> str:
    return name.replace("findings", "impression")


def _is_numbers(cells: list[str]) -> bool:
    return bool(cells) and all(re.fullmatch(r"[-+\d.e]*\d", cell) for cell in cells)


def _no_column(table: Table, side: Side, option: str | None) -> InputError:
    shown = [name or "(no name)" for name in table.names]
    return InputError(
        f"{table.path} has no {option or side} column among "
        f"{first_few(shown, 8)}; name one with {FLAGS[side]}"
    )
