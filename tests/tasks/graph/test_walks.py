from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import make_source, rows, shared
from hyperqa.flows import api
from hyperqa.tasks.building import walking
from hyperqa.tasks.graph.arrays import columns_of
from hyperqa.tasks.graph.edges import Graph
from hyperqa.tasks.graph.walks import count_routes, list_walks, open_routes, within_budget
from hyperqa.warehouse import UserError, connect

triples = st.sets(st.tuples(st.integers(0, 6), st.integers(0, 2), st.integers(0, 6)), min_size=1, max_size=18)


def reference_walks(facts, seeds, hops, inverse):
    edges = [(head, f"r{relation}", tail) for head, relation, tail in facts]
    edges += [(tail, f"^{relation}", head) for head, relation, tail in edges if inverse]
    walks, level = [], [(seed,) for seed in seeds]
    for _ in range(hops):
        level = [(*walk, relation, tail) for walk in level for head, relation, tail in edges if head == walk[-1]]
        walks += level
    return walks


def graph_of(facts):
    frame = pl.DataFrame(list(facts), schema=dict.fromkeys(("head", "relation", "tail"), pl.Int32), orient="row")
    return Graph.of(frame, ["r0", "r1", "r2"], 7)


def spelt(graph, frame):
    for row in frame.iter_rows(named=True):
        labels = graph.labels(row["path"])
        nodes = [row[f"node{hop}"] for hop in range(1, len(labels))] + [row["tail"]]
        yield (row["seed"], *(part for step in zip(labels, nodes, strict=True) for part in step))


@given(triples, st.sets(st.integers(0, 6)), st.integers(1, 4), st.booleans())
def test_walks_equal_a_plain_reference(facts, seeds, hops, inverse):
    graph, expected = graph_of(facts), reference_walks(facts, seeds, hops, inverse)
    routes = within_budget(graph, count_routes(graph, np.array(list(seeds), np.int32), hops, inverse=inverse), 10**9)
    assert Counter(spelt(graph, list_walks(graph, routes))) == Counter(expected)
    assert routes["walk_count"].sum() == len(expected)
    opened = open_routes(graph, columns_of(routes), hops)
    inner = {f"node{hop}": nodes for hop, nodes in enumerate(opened["inner"].T, 1)}
    reach = routes[opened["route"]].with_columns(tail=opened["tail"], walks=opened["walks"], **inner)
    examples = list(spelt(graph, reach))
    assert set(examples) <= set(expected)
    ends = {(walk[0], walk[1::2], walk[-1]): count for walk, count in zip(examples, reach["walks"], strict=True)}
    assert ends == Counter((walk[0], walk[1::2], walk[-1]) for walk in expected)


@given(triples, st.integers(1, 30))
def test_a_budget_is_filled_exactly_with_real_walks(facts, budget):
    graph, expected = graph_of(facts), reference_walks(facts, range(7), 3, True)
    routes = within_budget(graph, count_routes(graph, np.arange(7), 3, inverse=True), budget)
    listed = list(spelt(graph, list_walks(graph, routes)))
    assert len(set(listed)) == len(listed) and set(listed) <= set(expected)
    assert Counter(walk[0] for walk in listed) == {
        seed: min(n, budget) for seed, n in Counter(walk[0] for walk in expected).items()
    }


@settings(max_examples=3)
@given(facts=triples)
def test_paths_stay_complete_in_sql_where_hyperedges_are_cut(tmp_path_factory, facts):
    folder = tmp_path_factory.mktemp("cut")
    source = make_source(folder / "source", [(head, f"r{relation}", tail) for head, relation, tail in facts])
    summary = api.build(source, warehouse=folder / "w", direction="both", max_walks=5)
    expected = [tuple(map(str, walk)) for walk in reference_walks(facts, range(7), 3, True)]
    paths = rows("SELECT seed, relations, tail, walk_count, example_nodes FROM paths", folder / "w")
    assert {(seed, tuple(steps), tail): n for seed, steps, tail, n, _ in paths} == Counter(
        (w[0], w[1::2], w[-1]) for w in expected
    )
    listed = rows("SELECT nodes, cut FROM hyperedges", folder / "w")
    assert {tuple(row[-1]) for row in paths} | {tuple(nodes) for nodes, _ in listed} <= set(expected)
    cut = {seed for seed, n in Counter(walk[0] for walk in expected).items() if n > 5}
    assert {nodes[0] for nodes, flagged in listed if flagged} == cut and summary["cut_seeds"] == len(cut)


@pytest.mark.parametrize(("subset", "walks"), [("PQ-2H", 7_140), ("PQ-3H", 60_628)])
def test_pathquestion_has_its_known_number_of_walks(warehouse, subset, walks):
    summary = api.build(shared("data/pathquestion"), subset=subset, warehouse=warehouse)
    assert rows("SELECT count(*) FROM question_hyperedges WHERE kind = 'walk'", warehouse) == [(walks,)]
    assert (summary["linked"], summary["reachable"][subset[3]]) == (1, 1)


def test_places_and_ngrams_are_hyperedges_too(tmp_path, warehouse):
    source = make_source(tmp_path / "source")
    (source / "photos.csv").write_text("image,people\na.jpg,Lord Byron||Ada Lovelace|Émile Zola\n", "utf-8")
    (source / "questions.csv").write_text("question,image\nWho is on the left?,a.jpg\n")
    api.build(source, warehouse=warehouse)
    assert rows("SELECT entity, position FROM links ORDER BY 2", warehouse) == [
        ("Lord Byron", 1),
        ("Ada Lovelace", 3),
        ("Émile Zola", 4),
    ]
    spatial = [nodes for (nodes,) in rows("SELECT nodes FROM question_hyperedges WHERE kind = 'spatial'", warehouse)]
    assert ["Ada Lovelace", "place from left", "3 of 4"] in spatial
    assert ["Ada Lovelace", "next on the right", "Émile Zola"] in spatial and len(spatial) == 5
    assert rows("SELECT array_to_string(nodes, ' ') FROM question_ngrams ORDER BY position", warehouse) == [
        ("Who is on",),
        ("is on the",),
        ("on the left",),
    ]


def test_the_default_budget_shrinks_to_keep_the_whole_list_small(tmp_path, warehouse, monkeypatch):
    monkeypatch.setattr(walking, "MAX_LISTED_BY_DEFAULT", 1000)
    source = make_source(tmp_path / "source", [(f"leaf{n}", "in", "hub") for n in range(40)])
    summary = api.build(source, warehouse=warehouse, direction="both")
    assert (summary["max_walks"], summary["listed_walks"], summary["cut_seeds"]) == (19, 41 * 19, 41)
    assert api.build(source, warehouse=warehouse, direction="both", max_walks=50)["listed_walks"] == 41 * 50


@pytest.mark.parametrize(("direction", "room"), [("both", 1), ("forward", 40)])
def test_the_views_hold_the_same_rows_where_a_build_had_no_room_to_store_them(tmp_path, monkeypatch, direction, room):
    drawn = np.random.default_rng(0).integers(8, size=(22, 3))
    facts = [(f"n{head}", f"r{relation % 3}", f"n{tail}") for head, relation, tail in drawn]
    source = make_source(tmp_path / "source", facts, [("Is n0 near n2?", "n2"), ("And n5, n6 or n0?", "n3")])
    options = {"direction": direction, "max_walks": 9, "seeds": "all"}
    assert api.build(source, warehouse=tmp_path / "whole", **options)["deferred_seeds"] == 0
    monkeypatch.setattr(walking, "BUILD_ROWS", room)
    monkeypatch.setattr(walking, "_SHARE_OF_BUDGET_FOR_FEW", room)
    built = api.build(source, warehouse=tmp_path / "part", **options)
    assert built["deferred_seeds"] in ((8,) if room == 1 else (6, 7))
    with connect(tmp_path / "whole") as whole, connect(tmp_path / "part") as part:
        for view in ("routes", "paths", "hyperedges", "question_hyperedges"):
            query = f"FROM {view} ORDER BY ALL"
            assert part.execute(query).fetchall() == whole.execute(query).fetchall() != []
            assert part.description == whole.description


def test_counting_stops_before_it_outgrows_its_limit():
    graph = graph_of({(head, relation, tail) for head in range(7) for relation in range(3) for tail in range(7)})
    assert len(count_routes(graph, np.arange(7), 2, inverse=False, limit=500)) == 7 * (3 + 9)
    with pytest.raises(UserError, match="fewer --hops"):
        count_routes(graph, np.arange(7), 3, inverse=False, limit=500)


@given(triples, st.integers(0, 2))
def test_a_step_lists_its_facts(facts, relation):
    expected = sorted((head, tail) for head, own, tail in facts if own == relation)
    assert list(zip(*graph_of(facts).pairs(2 * relation + 1), strict=True)) == expected
    assert list(zip(*graph_of(facts).pairs(2 * relation + 2)[::-1], strict=True)) == expected
