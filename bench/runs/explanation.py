"""What a prediction was built from, for a person to read."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leaderboards.render.formats import printable
from methods.interface import Prediction
from metrics.base.errors import InputError
from metrics.base.storage import replacing

_GRAPH_KEYS = ("fixed_edges", "retrieved", "nodes", "added_edges", "triplets")


def describe(prediction: Prediction) -> str:
    lines = []
    if prediction.probabilities:
        lines += ["", "Label probabilities:"]
        for label, chance in sorted(prediction.probabilities.items(), key=lambda item: -item[1]):
            lines.append(f"  {label:<27} {chance:.3f} {'█' * round(20 * chance)}")
    evidence = dict(prediction.evidence or {})
    if "retrieved" in evidence and "nodes" in evidence:
        lines += ["", "Retrieved training reports:"]
        lines += [
            f"  {printable(r['id'])}: {printable(r['report'])}" for r in evidence["retrieved"]
        ]
        lines += ["", *_graph_tree(evidence)]
        if triplets := evidence.get("triplets"):
            lines += ["", "Retrieved triplets that are in the graph:"]
            lines += [printable(f"  ({', '.join(triplet)})") for triplet in triplets]
        evidence = {key: value for key, value in evidence.items() if key not in _GRAPH_KEYS}
    lines += [printable(f"{key}: {value}") for key, value in evidence.items()]
    return "\n".join(lines) or "This method has nothing more to show."


def _telling(evidence: Mapping[str, Any], edges: list[list[str]]) -> list[list[str]]:
    """Without the edges that every graph has: the root's, and those between organs."""
    levels = {node["name"]: node["level"] for node in evidence["nodes"]}
    ends = ({levels[name] for name in edge} for edge in edges)
    return [e for e, own in zip(edges, ends, strict=True) if "root" not in own and own != {"organ"}]


def _graph_tree(evidence: dict[str, Any]) -> list[str]:
    """The edges that retrieval added, under the node that they grow from."""
    nodes = evidence["nodes"]
    added = {node["name"]: node["level"] for node in nodes if node["added"]}
    branches: dict[str, list[str]] = {}
    for source, target in _telling(evidence, evidence["added_edges"]):
        branches.setdefault(source, []).append(target)

    def named(name: str) -> str:
        return printable(f"+{name} ({added[name]})" if name in added else name)

    lines = [f"Graph: {len(nodes) - len(added)} fixed nodes and {len(added)} added (+). New edges:"]
    for source, targets in branches.items():
        lines.append(f"  {named(source)}")
        lines += [f"  {'└' if t == targets[-1] else '├'}─ {named(t)}" for t in targets]
    return lines


def draw_graph(prediction: Prediction, path: Path) -> None:
    """The nodes on a circle, what retrieval added in orange."""
    from matplotlib.figure import Figure

    from methods.models.dcl.graph import FIXED_NODES, fixed_graph

    evidence = prediction.evidence or {}
    if "added_edges" not in evidence:
        raise InputError("--picture needs a method that grows a graph, such as dcl")
    nodes = evidence["nodes"][1:]
    angles = {node["name"]: 2 * math.pi * index / len(nodes) for index, node in enumerate(nodes)}
    fixed = [[FIXED_NODES[a], FIXED_NODES[b]] for a, b in fixed_graph().adjacency[0].nonzero()]
    fixed = evidence.get("fixed_edges", fixed)  # a subclass may have a graph of its own
    figure = Figure((8, 8))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-1.5, 1.5), ylim=(-1.5, 1.5))
    axes.axis("off")
    for edges, colour in ((fixed, "0.8"), (evidence["added_edges"], "#D55E00")):
        for edge in _telling(evidence, edges):
            ends = [angles[name] for name in edge]
            axes.plot(list(map(math.cos, ends)), list(map(math.sin, ends)), color=colour, lw=0.8)
    for node in nodes:
        angle, colour = angles[node["name"]], "#D55E00" if node["added"] else "#0072B2"
        x, y = math.cos(angle), math.sin(angle)
        axes.plot(x, y, "s" if node["level"] == "organ" else "o", color=colour)
        axes.text(
            1.04 * x,
            1.04 * y,
            node["name"],
            rotation=math.degrees(angle) + 180 * (x < 0),
            rotation_mode="anchor",
            ha="right" if x < 0 else "left",
            va="center",
            parse_math=False,
        )
    figure.text(
        0.02, 0.02, "Blue and grey: fixed. Orange: added by retrieval. Squares: organs, all joined."
    )
    with replacing(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower())
