import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from methods.models.dcl.graph import (
    EMPTY,
    FINDING,
    FIXED_NODES,
    ORGAN,
    RELATIONS,
    fixed_graph,
    grow,
)

FIXED = fixed_graph()
NAMES = [*FIXED_NODES, "consolidation", "base"]
EFFUSION, EDEMA = NAMES.index("effusion"), NAMES.index("edema")


def grown(subject, relation, target):
    """The added nodes with their levels, and the added edges."""
    triplet = [NAMES.index(subject), RELATIONS.index(relation), NAMES.index(target)]
    entities, levels, adjacency = (part[0] for part in grow(FIXED, torch.tensor([[triplet]]), 50))
    adjacency[:28, :28] &= ~FIXED.adjacency[0]
    nodes = {NAMES[e]: level for e, level in zip(entities[28:], levels[28:], strict=True) if e >= 0}
    return nodes, {(NAMES[entities[a]], NAMES[entities[b]]) for a, b in adjacency.triu(1).nonzero()}


def test_the_fixed_graph():
    adjacency = FIXED.adjacency[0]
    assert adjacency.shape == (28, 28)
    assert adjacency.sum() == 210
    assert torch.equal(adjacency, adjacency.T)
    assert adjacency[0].all()
    assert not adjacency[EFFUSION, EDEMA]
    assert [FIXED_NODES[i] for i in (3, 12, 18, 24)] == [
        "heart",
        "bone fractures",
        "cicatrix",
        "foreign object",
    ]


def test_two_present_ends_add_an_edge():
    assert grown("effusion", "suggestive_of", "edema") == ({}, {("effusion", "edema")})


def test_a_new_subject_is_a_finding():
    nodes, edges = grown("consolidation", "suggestive_of", "effusion")
    assert nodes == {"consolidation": FINDING}
    assert edges == {("effusion", "consolidation"), ("[CLS]", "consolidation")}


def test_a_new_location_is_an_organ_joined_to_all_organs():
    nodes, edges = grown("effusion", "located_at", "base")
    assert nodes == {"base": ORGAN}
    assert {source for source, _ in edges} == {
        *(
            "[CLS]",
            "effusion",
            "heart",
            "spine",
            "pleural",
            "bone",
            "lung",
            "mediastinum",
            "airspace",
        )
    }


def test_two_unknown_ends_change_nothing():
    assert grown("consolidation", "located_at", "base") == ({}, set())


def one_at_a_time(triplets, limit):
    entities, levels = FIXED.entities[0].tolist(), FIXED.levels[0].tolist()
    adjacency = torch.eye(limit, dtype=torch.bool)
    adjacency[:28, :28] = FIXED.adjacency[0]
    for subject, relation, target in triplets:
        absent = [end for end in (subject, target) if end not in entities]
        if len(absent) == 2 or (absent and len(entities) == limit):
            continue
        if absent:
            level = ORGAN if absent == [target] and relation == 0 else FINDING
            entities.append(absent[0])
            levels.append(level)
            peers = [i for i, other in enumerate(levels) if i == 0 or other == level == ORGAN]
            adjacency[len(entities) - 1, peers] = True
        adjacency[entities.index(subject), entities.index(target)] = True
    return entities + [EMPTY] * (limit - len(entities)), levels, adjacency | adjacency.T


ends = st.integers(24, 42)
triplets = st.one_of(st.tuples(ends, st.integers(0, 2), ends), st.just((EMPTY,) * 3))


@settings(max_examples=150)
@given(
    st.lists(st.lists(triplets, min_size=30, max_size=30), min_size=1, max_size=3),
    st.sampled_from([28, 31, 36, 50]),
)
def test_growing_a_batch_equals_visiting_each_triplet_in_turn(batch, limit):
    graph = grow(FIXED, torch.tensor(batch), limit)
    for row, each in enumerate(batch):
        entities, levels, adjacency = one_at_a_time(each, limit)
        assert graph.entities[row].tolist() == entities
        assert graph.levels[row, : len(levels)].tolist() == levels
        assert torch.equal(graph.adjacency[row], adjacency)


def test_a_long_chain_stops_at_50_nodes():
    chain = torch.tensor([[(node, 1, node + 1) for node in range(27, 117)]])
    assert grow(FIXED, chain, 50).entities[0].tolist() == list(range(50))
