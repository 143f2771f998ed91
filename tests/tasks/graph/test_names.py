import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperqa.tasks.graph.name_index import name_arrays
from hyperqa.tasks.graph.names import EXACT, Names
from hyperqa.tasks.language.text import clean

KNOWN = [
    "York", "New York", "New York City", "Believe", "BELIEVE", "Who", "The Who", "john_b_kelly_sr",
    "Birth", "Hard Times",
    "Hard Times (live)", "Peoples Republic of China", "politician", "Émile Zola", "United States of America", "Obama",
    "Obamas", "5", "$", "北京", "Dr. No",
]  # fmt: skip


def index(names, aliases=None):
    entities = pl.DataFrame({"entity": names, "name": names}).with_row_index("code")
    listed = pl.Series([(aliases or {}).get(name, []) for name in names], dtype=pl.List(pl.String))
    return Names(name_arrays(entities.with_columns(aliases=listed), np.full(len(names), 5)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Who runs New York City?", ["New York City"]),
        ("who runs new York city", ["New York City"]),
        ("Who sang Believe?", ["Believe"]),
        ("who sang believe", ["Believe", "BELIEVE"]),
        ("When did The Who play York?", ["The Who", "York"]),
        ("the place_of_birth of john_b_kelly_sr 's son", ["john_b_kelly_sr"]),
        ("Where was John B. Kelly, Sr. born?", ["john_b_kelly_sr"]),
        ("artist of Hard_Times_(live) 's album", ["Hard Times (live)"]),
        ("born in the People's Republic of China", ["Peoples Republic of China"]),
        ("How many politicians like emile zola?", ["politician", "Émile Zola"]),
        ("Is the Big Apple in the USA?", ["New York City", "United States of America"]),
        ("Who is Obama's wife?", ["Obama"]),
        ("Is it over 1.5 or 5?", ["5"]),
        ("who directed $ and Dr. No?", ["$", "Dr. No"]),
        ("北京在哪里", ["北京"]),
        ("Who lives in Yorkshire?", []),
    ],
)
def test_mentions(text, expected):
    assert [KNOWN[mention.entity] for mention in index(KNOWN, {"New York City": ["Big Apple"]}).find(text)] == expected


@given(
    st.text(st.characters(categories=["Lu", "Ll", "Nd"], max_codepoint=0x24F) | st.sampled_from(" '-.(),"), min_size=1)
)
def test_any_name_is_found_at_its_own_place(name):
    name = clean(f"Xy{name}")
    (mention,) = index([name]).find(f"tell me about {name} please")
    assert (mention.start, mention.end, mention.score) == (14, 14 + len(name), EXACT)


def test_a_misspelt_name_has_a_nearest_one():
    assert index(KNOWN).nearest("Where was Emil Zolla born?")[0] == "Émile Zola"
