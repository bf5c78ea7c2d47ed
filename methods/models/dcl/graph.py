"""DCL's fixed chest graph, and its growth from triplets, as tensor operations."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from typing import NamedTuple

import torch
from torch import Tensor

from metrics.base.errors import InputError, first_few, repeated, unknown

ROOT, ORGAN, FINDING = 0, 1, 2
LEVELS = ("root", "organ", "finding")
RELATIONS = ("located_at", "modify", "suggestive_of")
EMPTY = -1
"""Fills unused triplets and node slots."""

# Organs with their findings, in the paper's order; some findings belong to no organ.
_GROUPS: list[tuple[str | None, tuple[str, ...]]] = [
    (None, ("normal", "other finding")),
    ("heart", ("cardiomegaly",)),
    ("spine", ("scoliosis",)),
    ("pleural", ("effusion", "thickening", "pneumothorax")),
    ("bone", ("bone fractures",)),
    ("lung", ("emphysema", "pneumonia", "edema", "atelectasis", "cicatrix", "opacity", "lesion")),
    ("mediastinum", ("hernia", "calcinosis")),
    (None, ("foreign object",)),
    ("airspace", ("airspace disease", "hypoinflation")),
]


@dataclass(frozen=True)
class FixedGraph:
    """The graph that every study starts from. DCL adds a root that is joined to every node, and
    joins all organs to each other."""

    nodes: Sequence[str]
    """In lower case and in the singular, so that the reports' words can meet them."""
    organs: Sequence[str] = ()
    """Which of the nodes are organs; the rest are findings."""
    edges: Sequence[Sequence[str]] = ()
    """Pairs of nodes, without direction."""

    def __post_init__(self) -> None:
        if odd := [*repeated(self.nodes), *(name for name in self.nodes if not name.islower())]:
            raise InputError(f"a graph's nodes must be distinct and lower-case: {first_few(odd)}")
        if any(len(edge) != 2 for edge in self.edges):
            raise InputError("each of a graph's edges must be a pair of nodes")
        for name in chain(self.organs, *self.edges):
            if name not in self.nodes:
                raise unknown("node", name, self.nodes)

    @property
    def names(self) -> list[str]:
        return ["[CLS]", *self.nodes]


CHEST = FixedGraph(
    nodes=[name for organ, findings in _GROUPS for name in filter(None, (organ, *findings))],
    organs=[organ for organ, _ in _GROUPS if organ],
    edges=[pair for organ, own in _GROUPS if organ for pair in combinations((organ, *own), 2)],
)
"""The paper's, which has 28 nodes with its root."""
FIXED_NODES = CHEST.names


class Graph(NamedTuple):
    entities: Tensor
    """(B, nodes); EMPTY in padding. The fixed nodes are numbered first."""
    levels: Tensor
    """(B, nodes)."""
    adjacency: Tensor
    """(B, nodes, nodes), symmetric, with self-loops. Padding touches only itself."""


def fixed_graph(graph: FixedGraph = CHEST) -> Graph:
    """As a batch of one."""
    names = graph.names
    levels = torch.tensor([ROOT, *(ORGAN if n in graph.organs else FINDING for n in graph.nodes)])
    adjacency = torch.eye(len(names), dtype=torch.bool)
    adjacency[0] = True
    for one, other in chain(graph.edges, combinations(graph.organs, 2)):
        adjacency[names.index(one), names.index(other)] = True
    return Graph(torch.arange(len(names))[None], levels[None], (adjacency | adjacency.T)[None])


def grow(fixed: Graph, triplets: Tensor, max_nodes: int) -> Graph:
    """Extend the fixed graph by each study's triplets (B, K, 3): subject, relation, object.

    It gives what visiting the triplets in order would: a triplet with one end present adds the
    other while there is room, one with both present adds an edge, and the rest are skipped.
    """
    count, never, _ = triplets.shape
    base = fixed.entities.shape[1]
    room, device = max_nodes - base, triplets.device
    ends = triplets[:, :, ::2].flatten(1)  # (B, 2K): subject, object, subject, …
    index = torch.arange(2 * never, device=device)
    turn, partner = index // 2, index ^ 1
    # Each entity is represented by its first end, so that no table grows with the entity count.
    first = (ends[:, :, None] == ends[:, None]).int().argmax(2)
    given = (ends != EMPTY) & (ends < base)

    # The turn at which each end's entity enters: the first at which its partner is present
    # already. After n rounds the n earliest are right, and no more than `room` are kept.
    start = torch.where(given, -1, never)
    entry = start
    for _ in range(room):
        offers = torch.where(entry[:, partner] < turn, turn, never)
        entry = start.scatter_reduce(1, first, offers, "amin").gather(1, first)
    adds = entry == turn
    rank = adds.cumsum(1) - 1
    adds &= rank < room

    # Scatter targets that are not wanted go to one spare slot, which is cut off at the end.
    spare = max_nodes
    target = torch.where(adds, base + rank, spare)
    slot = torch.where(given, ends, spare).scatter_reduce(1, first, target, "amin").gather(1, first)
    entities = ends.new_full((count, spare + 1), EMPTY).scatter(1, target, ends)[:, :spare]
    is_place = (triplets[:, turn, 1] == RELATIONS.index("located_at")) & (index % 2 == 1)
    levels = torch.where(is_place, ORGAN, FINDING)
    levels = ends.new_full((count, spare + 1), FINDING).scatter(1, target, levels)[:, :spare]
    entities[:, :base], levels[:, :base] = fixed.entities, fixed.levels

    slot = torch.where(entry <= turn, slot, spare)
    edges = torch.zeros(count, (spare + 1) ** 2, dtype=torch.bool, device=device)
    edges.scatter_(1, slot * (spare + 1) + slot[:, partner], True)
    adjacency = edges.view(count, spare + 1, spare + 1)[:, :spare, :spare]
    real, organ, root = entities != EMPTY, levels == ORGAN, levels == ROOT
    adjacency = adjacency | (organ[:, :, None] & organ[:, None])
    adjacency |= (root[:, :, None] & real[:, None]) | (real[:, :, None] & root[:, None])
    adjacency |= torch.eye(spare, dtype=torch.bool, device=device)
    adjacency[:, :base, :base] |= fixed.adjacency
    return Graph(entities, levels, adjacency)
