import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from helpers import FACTS, make_source
from hyperqa.flows import api
from hyperqa.tasks.graph import names as finding
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.name_index import keys_of, name_arrays
from hyperqa.tasks.graph.names import Names
from hyperqa.tasks.language.text import answer_key, name_key
from hyperqa.warehouse import Warehouse

spellings = st.text("abAé ж北-'1", max_size=6)


def index(names, references=None, aliases=None):
    entities = pl.DataFrame(
        {"entity": [f"id{code}" for code in range(len(names))], "name": names, "aliases": aliases or [[]] * len(names)},
        schema={"entity": pl.String, "name": pl.String, "aliases": pl.List(pl.String)},
    )
    return Names(name_arrays(entities.with_row_index("code"), np.array(references or [0] * len(names), np.int64)))


@given(st.lists(spellings, max_size=12), spellings, st.integers(0, 2))
def test_look_ups_equal_a_plain_search(names, asked, edits):
    found = index(names)
    keys = [name_key(name) for name in names]
    words = {word for key in keys for word in key.split()}
    for key in (name_key(asked), *keys):
        assert found.called(key) == [code for code, own in enumerate(keys) if own == key]
        assert found.begins(key) == any(own.startswith(f"{key} ") for own in keys)
    for word in (asked, *words):
        assert found.holding(word).tolist() == [code for code, key in enumerate(keys) if word in key.split()]
    for near, among in ((found.near_names, keys), (found.near_words, words)):
        distances = {text: OSA.distance(asked, text) for text in among}
        assert dict(near(asked, edits)) == {text: far for text, far in distances.items() if far <= edits}


@given(st.lists(st.none() | st.text("aZ9 _-'É\n")), st.sampled_from([name_key, answer_key]))
def test_keys_in_bulk_equal_single_ones(texts, key):
    expected = [None if text is None else key(text) for text in texts]
    assert keys_of(pl.Series(texts, dtype=pl.String), key).to_list() == expected


def test_every_namesake_is_given_the_most_referenced_first():
    found = index(["Springfield"] * 20 + ["Shelbyville"], list(range(21)), [[]] * 20 + [["SPRINGFIELD", "Springfield"]])
    assert found.called("springfield") == found.holding("springfield").tolist() == list(range(20, -1, -1))


def test_the_nearest_name_among_many_shares_a_near_word(monkeypatch):
    monkeypatch.setattr(finding, "_MAX_KEYS_COMPARED", 1)
    assert index(["Ada Lovelace", "Émile Zola", "Paris"]).nearest("Who was Emil Zolla?") == ["Émile Zola"]


def opened(warehouse):
    store = Warehouse(warehouse)
    return Knowledge(store, store.manifest().tables)


def birthplace(knowledge, name):
    (mention,) = knowledge.names.find(f"Where was {name} born?")
    edges = knowledge.graph.edges_from(np.array([mention.entity]), inverse=False)
    return knowledge.entity_rows(edges["next"])["name"].to_list()


def test_a_question_reads_no_large_table_and_never_a_stale_index(tmp_path, warehouse):
    api.build(make_source(tmp_path / "source"), warehouse=warehouse)
    before = opened(warehouse)
    api.build(make_source(tmp_path / "source", [("Al", "born in", "Oz"), *FACTS[:4]]), warehouse=warehouse)
    for table in ("entities", "facts"):
        for file in (warehouse / "tables").glob(f"{table}-*"):
            file.unlink()
    assert birthplace(opened(warehouse), "Al") == ["Oz"]
    assert birthplace(before, "Émile Zola") == ["Paris"]


@pytest.mark.parametrize("damage", [lambda content: content[:100], lambda content: content.replace(b"Paris", b"Pxris")])
def test_a_damaged_index_changes_no_answer_and_is_built_again(tmp_path, warehouse, damage):
    source = make_source(tmp_path / "source")
    api.build(source, warehouse=warehouse)
    for file in (warehouse / "indexes").iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert birthplace(opened(warehouse), "Émile Zola") == ["Paris"]
    assert not api.build(source, warehouse=warehouse)["stages"]["index"]["skipped"]
