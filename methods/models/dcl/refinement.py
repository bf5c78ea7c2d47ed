"""Changes to a report's triplets that let them say more in the graph."""

import re
from collections.abc import Sequence

from methods.models.dcl.entities import is_finding, singular
from methods.models.dcl.graph import FIXED_NODES
from methods.models.dcl.radgraph import Triplet

PRESENT = "present"
"""The entity that modifies each finding that a report states."""

# Reports seldom use the fixed graph's own names: none says "cicatrix" or "bone fractures".
_SYNONYMS = {
    "heart": "cardiac cardiomediastinal",
    "mediastinum": "mediastinal",
    "lung": "pulmonary lobe midlung parenchyma",
    "pleural": "pleura",
    "bone": "bony osseous skeletal rib clavicle",
    "spine": "vertebra vertebral",
    "bone fractures": "fracture",
    "cicatrix": "scar scarring fibrosis",
    "calcinosis": "calcification",
    "opacity": "opacification",
    "lesion": "nodule mass tumor",
    "airspace disease": "consolidation infiltrate",
    "hypoinflation": "hypoinflated",
    "foreign object": "catheter clip device pacemaker stent tube wire",
    "normal": "unremarkable",
}
_NODE = {word: node for node, words in _SYNONYMS.items() for word in words.split()}
_DENIAL = re.compile(r"\b(no|not|without|negative for|free of|clear of|resolution of)\b")


def node_name(entity: str) -> str:
    word = singular(entity)
    return _NODE.get(word, word)


def joined_to_graph(triplets: Sequence[Triplet]) -> list[Triplet]:
    """With the fixed graph's names, and each after one that brings an end of it into the graph.

    Those that nothing connects come last, since another report's triplets may yet do so.
    """
    renamed = ((node_name(one), relation, node_name(other)) for one, relation, other in triplets)
    waiting = [triplet for triplet in dict.fromkeys(renamed) if triplet[0] != triplet[2]]
    nodes, ordered = set(FIXED_NODES), list[Triplet]()
    while ready := [triplet for triplet in waiting if nodes.intersection(triplet[::2])]:
        ordered += ready
        nodes.update(name for triplet in ready for name in triplet[::2])
        waiting = [triplet for triplet in waiting if triplet not in ready]
    return ordered + waiting


def with_negation(triplets: Sequence[Triplet], report: str) -> list[Triplet]:
    """Without the triplets of denied findings, and with each stated finding marked as present.

    Dropping alone would not do: "pleural effusion" gives an edge that the fixed graph has already.
    """
    stated, denied = dict[str, None](), set[str]()
    for sentence in report.split(" ."):
        before, *after = _DENIAL.split(sentence, maxsplit=1)
        stated |= dict.fromkeys(_findings(before))
        denied.update(_findings(" ".join(after)))
    denied -= stated.keys()
    kept = [each for each in triplets if not denied.intersection(_findings(" ".join(each[::2])))]
    return [*((PRESENT, "modify", name) for name in stated), *kept]


def _findings(text: str) -> list[str]:
    words = [singular(word) for word in text.split() if is_finding(word)]
    return words + ["airspace disease"] * ("airspace disease" in text)


def share_entering(found: Sequence[Sequence[Triplet]]) -> float:
    """Of all triplets, those that enter the fixed graph when it grows by their report alone."""
    entered = 0
    for triplets in found:
        nodes = set(FIXED_NODES)
        for triplet in triplets:
            if nodes.intersection(triplet[::2]):
                nodes.update(triplet[::2])
                entered += 1
    return entered / sum(map(len, found))
