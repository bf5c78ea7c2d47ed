"""RadGraph's annotations of a report, and the four F1 scores between two of them."""

from collections.abc import Set
from pathlib import Path
from typing import Any, NamedTuple

from metrics.base.errors import InputError
from metrics.base.files import parse_json, read_json, read_text
from metrics.base.storage import digest
from metrics.core.metric import Unavailable
from metrics.core.pairs import Pairs

Entity = tuple[str, str]
"""Its words and its label."""


class Node(NamedTuple):
    entity: Entity
    relations: list[tuple[str, Entity]]
    """Each one's kind and target."""


Graph = list[Node]


def graph_of(annotation: Any) -> Graph:
    """From the makers' form: `{"entities": {id: {"tokens", "label", "relations"}}}`."""
    entries = annotation["entities"]
    entities = {key: (str(entry["tokens"]), str(entry["label"])) for key, entry in entries.items()}
    return [
        Node(entities[key], [(str(kind), entities[str(to)]) for kind, to in entry["relations"]])
        for key, entry in entries.items()
    ]


def f1_scores(said: Graph, true: Graph, lowercase: bool = False) -> list[float]:
    """Simple, partial, complete, and Yu et al.'s mean of the entities' F1 and the relations'."""
    sides = zip(_items(said, lowercase), _items(true, lowercase), strict=True)
    simple, partial, complete, entities, relations = (_f1(a, b) for a, b in sides)
    return [simple, partial, complete, (entities + relations) / 2]


def _items(graph: Graph, lowercase: bool) -> list[set[Any]]:
    simple, partial, entities, relations = set(), set(), set(), set()
    complete: set[tuple[str, ...]] = set()
    for (words, label), links in graph:
        cased = words.lower() if lowercase else words
        simple.add((cased, label))
        partial.add((cased, label, bool(links)))
        # The makers' package lower-cases the ends of a relation here, and nowhere else.
        complete |= {(words.lower(), label, kind, to[0].lower()) for kind, to in links}
        if not links:
            complete.add((cased, label))
        entities.add((words, label))
        relations |= {(words, label, kind, to) for kind, to in links}
    return [simple, partial, complete, entities, relations]


def _f1(said: Set[Any], true: Set[Any]) -> float:
    return 2 * len(said & true) / (len(said) + len(true)) if said and true else 0.0


class SavedGraphs:
    """Annotations made earlier. They are found by their text, which the annotator spaces anew."""

    def __init__(self, paths: list[Path], model: str) -> None:
        self._known: dict[str, Graph] = {"": []}
        for path in paths:
            for number, annotation in enumerate(_annotations(path), 1):
                try:
                    text, graph = _unspaced(annotation["text"]), graph_of(annotation)
                except (AttributeError, KeyError, TypeError, ValueError) as error:
                    raise InputError(
                        f"{path}: annotation {number} is not in RadGraph's form, with a text and "
                        f"entities that have tokens, a label and relations ({error!r})"
                    ) from error
                if self._known.setdefault(text, graph) != graph:
                    raise InputError(f"{path}: annotation {number} differs from one of that text")
                if any(_unspaced(node.entity[0]) not in text for node in graph):
                    raise InputError(f"{path}: annotation {number} has an entity not in its text")
                if any(("::" in node.entity[1]) != (model != "radgraph") for node in graph):
                    raise InputError(
                        f"{path}: the labels of annotation {number} are not those of the model "
                        f"{model}; the radgraph metric takes model=radgraph or model=radgraph-xl"
                    )
        self.content = digest(self._known)
        # Not by content, or two systems with a file each could never share a column.
        self.signature = f"saved annotations of {model}"

    def graphs(self, texts: list[str], pairs: Pairs) -> list[Graph]:
        if absent := {text for text in texts if _unspaced(text) not in self._known}:
            raise Unavailable(
                f"the saved RadGraph annotations lack {len(absent):,} of the texts; annotate the "
                "references and the predictions, and for a run, the reports that `export` writes"
            )
        return [self._known[_unspaced(text)] for text in texts]


def _annotations(path: Path) -> list[Any]:
    if ".jsonl" in path.suffixes:
        lines = enumerate(read_text(path).split("\n"), 1)
        return [parse_json(line, path, number) for number, line in lines if line.strip()]
    content = read_json(path)
    if isinstance(content, dict):
        return list(content.values())
    return content if isinstance(content, list) else [content]


def _unspaced(text: str) -> str:
    return "".join(text.split())
