"""Triplets from the forms in which RadGraph's annotations are published."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from methods.models.dcl.entities import strings

Triplet = tuple[str, str, str]
"""Subject, relation and object."""


def triplets_in(document: dict[str, Any]) -> Iterator[Triplet]:
    """Of one report, or of a mapping from names to reports."""
    is_report = "sentences" in document or "entities" in document
    for report in [document] if is_report else document.values():
        if "sentences" in report:
            yield from _from_spans(report)
        elif "entities" in report:
            yield from _from_entities(report["entities"])
        else:
            # RadGraph 1.0's test split was annotated twice. What both labelers marked counts once.
            first = Counter(_from_entities(report["labeler_1"]["entities"]))
            second = Counter(_from_entities(report["labeler_2"]["entities"]))
            yield from (first | second).elements()


def _from_entities(entities: dict[str, Any]) -> Iterator[Triplet]:
    for entity in entities.values():
        for relation, target in entity["relations"]:
            subject, other = strings([entity["tokens"], entities[target]["tokens"]])
            yield subject, relation, other


def _from_spans(report: dict[str, Any]) -> Iterator[Triplet]:
    """RadGraph-XL, in DyGIE++'s form: a span is its first and last token in the whole report."""
    tokens = [token for sentence in report["sentences"] for token in strings(sentence)]

    def text(first: int, last: int) -> str:
        if not 0 <= first <= last < len(tokens):
            raise IndexError(last)
        return " ".join(tokens[first : last + 1])

    for sentence in report["relations"]:
        for first, last, target_first, target_last, relation in sentence:
            yield text(first, last), relation, text(target_first, target_last)
