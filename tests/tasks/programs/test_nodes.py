"""What each node gives, says and shows, on a small atlas."""

import pickle

import pytest
from worlds import Terms, answers, built, first_column

from helpers import make_source, rows
from hyperqa.tasks.programs.english import reading
from hyperqa.tasks.programs.evidence import MAX_CHAINS, evidence
from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.gaps import gap, known_about
from hyperqa.tasks.programs.nodes import (
    Both,
    Compared,
    Count,
    Either,
    Exists,
    Extreme,
    Follow,
    Having,
    IsIn,
    Leg,
    Measure,
    Members,
    Named,
    Onward,
    Pictured,
    Reached,
    Share,
    Spans,
    Spread,
    Things,
    Total,
    Without,
)
from hyperqa.tasks.programs.phrasing import agreeing, phrasing
from hyperqa.tasks.programs.sql import spell, sql

ATLAS = {
    "type": "Texas:state Utah:state Ohio:state Red:river Pecos:river Green:river Dry:river Austin:city Waco:city "
    "Ann:person Bob:person Cy:person Di:person USA:country",
    "flows through": "Red:Texas Pecos:Texas Pecos:Utah Green:Utah",
    "length": "Red:2000 Pecos:1500 Green:1500",
    "capital": "Texas:Austin",
    "located in": "Austin:Texas Waco:Texas Texas:USA",
    "born in": "Ann:Austin Bob:Austin Di:Waco",
    "birth date": "Ann:1950-09-17 Bob:1960-03-01 Di:1950",
    "death date": "Ann:2000-09-16",
    "opened": "Austin:01/02/1990 Waco:03/04/1990",
    "allows dogs": "Austin:yes",
    "is coastal": "Texas:yes Utah:no",
}


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("atlas")
    facts = [(pair.split(":")[0], name, pair.split(":")[1]) for name, pairs in ATLAS.items() for pair in pairs.split()]
    return Terms(built(make_source(folder / "source", facts), folder / "warehouse"))


def by(t, relation, how="value"):
    return Measure((Leg(t.step(relation)),), how)


def point(number):
    return Spans(((number, number),), str(number))


def texan_rivers(t):
    return Both(Members("river"), t.path("Texas", "^flows through"))


def pictured(t):
    return Pictured((t.code("Ann"), t.code("Bob")), (1, 2), 2)


CASES = [
    (lambda t: t.named("Texas"), "Texas", "Texas (state)", "Texas"),
    (lambda t: Members("city"), "Austin Waco", "the cities", "Austin|is a|city"),
    (lambda t: Pictured((t.code("Bob"),), (2,), 2), "Bob", "Bob (2nd from the left)", "Bob|place from left|2 of 2"),
    (lambda t: Reached(t.step("^capital")), "Texas", "the states that have any capital", "Texas|capital|Austin"),
    (
        lambda t: t.path("Texas", "capital", "^born in"),
        "Ann Bob",
        "the people that are born in the capital of Texas (state)",
        "Texas|capital|Austin|^born in|Ann",
    ),
    (
        lambda t: Onward(t.named("USA"), t.step("^located in")),
        "Austin Texas Waco",
        "the things that are located in USA (country), directly or through others",
        "USA|^located in|Texas|^located in|Austin",
    ),
    (
        lambda t: Both(texan_rivers(t), t.path("Utah", "^flows through")),
        "Pecos",
        "the rivers that flow through Texas (state) and that flow through Utah (state)",
        "Texas|^flows through|Pecos; Utah|^flows through|Pecos",
    ),
    (lambda t: t.named("Ann", "Bob"), "Ann Bob", "Ann (person) or Bob (person)", "Ann"),
    (
        lambda t: Without(Members("river"), t.path("Utah", "^flows through")),
        "Dry Red",
        "the rivers, except those that flow through Utah (state)",
        "Dry|is a|river",
    ),
    (lambda t: t.path("yes", "^allows dogs"), "Austin", "the cities that allow dogs", "yes|^allows dogs|Austin"),
    (lambda t: t.path("no", "^is coastal"), "Utah", "the states that are not coastal", "no|^is coastal|Utah"),
    (
        lambda t: Compared(t.step("length"), ">", t.path("Pecos", "length")),
        "Red",
        "the rivers whose length is more than the length of Pecos (river)",
        "Red|length|2000; Pecos|length|1500",
    ),
    (
        lambda t: Compared(t.step("birth date"), ">", Spans(((1950, 1950.999),), "1950")),
        "Bob",
        "the people whose birth date is after 1950",
        "Bob|birth date|1960-03-01",
    ),
    (
        lambda t: Having(Members("state"), by(t, "^flows through", "count"), "=", point(0)),
        "Ohio",
        "the states whose number of rivers that flow through it is 0",
        "Ohio|number of rivers that flow through it|0",
    ),
    (
        lambda t: Extreme(texan_rivers(t), by(t, "length"), True),
        "Red",
        "the river with the greatest length among the rivers that flow through Texas (state)",
        "Texas|^flows through|Red; Red|length|2000; Pecos|length|1500",
    ),
    (
        lambda t: Extreme(Members("river"), by(t, "length"), True, 2, only_last=True),
        "Green Pecos",
        "the river with the 2nd greatest length",
        "Green|length|1500; Red|length|2000",
    ),
    (
        lambda t: Count(texan_rivers(t)),
        "2",
        "the number of rivers that flow through Texas (state)",
        "Texas|^flows through|Pecos; Texas|^flows through|Red; count|is|2",
    ),
    (
        lambda t: Total(t.path("Utah", "^flows through", "length"), "sum"),
        "3000",
        "the total length of the rivers that flow through Utah (state)",
        "Utah|^flows through|Green|length|1500; Utah|^flows through|Pecos|length|1500; sum|is|3000",
    ),
    (
        lambda t: Spread((t.path("Ann", "birth date"), t.path("Ann", "death date"))),
        "49",
        "the years between the birth date of Ann (person) and the death date of Ann (person)",
        "Ann|birth date|1950-09-17; Ann|death date|2000-09-16; difference|is|49",
    ),
    (
        lambda t: IsIn(t.named("Green"), texan_rivers(t)),
        "no",
        "whether Green (river) is among the rivers that flow through Texas (state)",
        "Green|flows through|Utah",
    ),
    (
        lambda t: IsIn(t.named("Waco"), t.path("Texas", "capital")),
        "no",
        "whether Waco (city) is the capital of Texas (state)",
        "Texas|capital|Austin; Waco",
    ),
    (
        lambda t: Exists(t.path("Waco", "^born in")),
        "yes",
        "whether there are any people that are born in Waco (city)",
        "Waco|^born in|Di",
    ),
    (
        lambda t: Share(t.named("Ann", "Bob"), (Leg(t.step("born in")),)),
        "yes",
        'whether Ann (person) and Bob (person) have the same "born in" city',
        "Ann|born in|Austin; Bob|born in|Austin",
    ),
]


@pytest.mark.parametrize(("make", "expected", "said", "shown"), CASES, ids=[case[2] for case in CASES])
def test_a_program_has_this_answer_reading_and_evidence(atlas, make, expected, said, shown):
    world, program = atlas.world, make(atlas)
    executor = Executor(world)
    assert answers(executor, program) == expected.split()
    assert first_column(rows(sql(world, program), world.knowledge.store.root)) == expected.split()
    assert reading(world, program) == said
    first = [atlas.code(expected.split()[0])] if isinstance(program, Things) else None
    assert sorted(evidence(executor, program, first)[0]) == sorted(chain.split("|") for chain in shown.split("; "))
    assert gap(executor, program) is None


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda t: t.path("Utah", "capital"), '"capital" for Utah'),
        (lambda t: Count(t.path("Cy", "born in")), '"born in" for Cy'),
        (lambda t: t.path("Di", "born in", "located in", "located in", "capital"), '"capital" for USA'),
        (lambda t: Follow(t.named("Texas", "Utah"), t.step("capital")), '"capital" for Utah'),
        (lambda t: Follow(pictured(t), t.step("death date")), '"death date" for Bob'),
        (lambda t: Extreme(t.named("Red", "Dry"), by(t, "length"), True), '"length" for Dry'),
        (lambda t: Both(t.named("Ann", "Cy"), t.path("Austin", "^born in")), '"born in" for Cy'),
        (lambda t: Compared(t.step("length"), ">", t.path("Dry", "length")), '"length" for Dry'),
        (lambda t: IsIn(t.named("Dry"), texan_rivers(t)), '"flows through" for Dry'),
        (lambda t: IsIn(t.named("Dry"), Compared(t.step("length"), ">", point(5))), '"length" for Dry'),
        (lambda t: IsIn(t.named("Ohio"), t.path("yes", "^is coastal")), '"is coastal" for Ohio'),
        (lambda t: Total(Follow(t.named("Red", "Dry"), t.step("length")), "sum"), '"length" for Dry'),
        (lambda t: Total(t.path("Ohio", "^flows through", "length"), "mean"), "flow through Ohio"),
        (lambda t: Share(t.named("Ann", "Cy"), (Leg(t.step("born in")),)), '"born in" for Cy'),
        (lambda t: Extreme(Members("city"), by(t, "opened"), False), "the day or the month"),
        (lambda t: Extreme(t.named("Ann", "Di"), by(t, "birth date"), False), "only the year 1950"),
    ],
)
def test_what_is_not_recorded_is_a_gap(atlas, make, reason):
    assert reason in gap(Executor(atlas.world), make(atlas))


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda t: t.path("Ohio", "^flows through"), []),
        (lambda t: Count(t.path("Ohio", "^flows through")), ["0"]),
        (lambda t: Both(texan_rivers(t), Compared(t.step("length"), ">", point(9000))), []),
        (lambda t: IsIn(t.named("Waco"), t.path("yes", "^allows dogs")), ["no"]),
        (lambda t: IsIn(t.named("Utah"), t.path("yes", "^is coastal")), ["no"]),
        (lambda t: IsIn(t.named("Di", "Cy"), t.path("Austin", "^born in"), every=True), ["no"]),
        (lambda t: Exists(Follow(t.named("Texas", "Utah"), t.step("capital"))), ["yes"]),
        (lambda t: Follow(Members("state"), t.step("capital")), ["Austin"]),
    ],
)
def test_a_true_none_or_a_settled_result_is_no_gap(atlas, make, expected):
    executor = Executor(atlas.world)
    assert (answers(executor, make(atlas)), gap(executor, make(atlas))) == (expected, None)


def test_an_entity_s_own_facts_come_before_those_that_point_at_it(atlas):
    known = known_about(atlas.world, atlas.code("Utah"))
    assert sorted(known[:2]) == [["Utah", "is coastal", "no"], ["Utah", "type", "state"]]
    assert sorted(known[2:]) == [["Utah", "^flows through", "Green"], ["Utah", "^flows through", "Pecos"]]


def test_counts_and_truths_are_exact_on_a_hub(tmp_path):
    size = 100_000
    facts = [(f"p{number}", "lives in", "Hub") for number in range(size)] + [("stray", "lives in", "Elsewhere")]
    facts += [("Hub", "part of", "North"), ("Hub", "part of", "South")]
    t = Terms(built(make_source(tmp_path / "source", facts), tmp_path / "w"))
    executor, dwellers = Executor(t.world), t.path("Hub", "^lives in")
    for program, expected in [
        (Count(dwellers), "100000"),
        (Count(t.path("p7", "lives in", "^lives in")), "100000"),
        (IsIn(t.named("p99999"), dwellers), "yes"),
        (IsIn(t.named("stray"), dwellers), "no"),
        (Share(dwellers, (Leg(t.step("lives in")),)), "yes"),
        (Share(Either(dwellers, t.named("stray")), (Leg(t.step("lives in")),)), "no"),
    ]:
        assert answers(executor, program) == first_column(rows(sql(t.world, program), tmp_path / "w")) == [expected]
        assert 0 < len(evidence(executor, program, None)[0]) <= MAX_CHAINS
    regions = Measure((Leg(t.step("lives in")), Leg(t.step("part of"))), "count")
    assert executor.run(Count(Having(Either(dwellers, t.named("stray")), regions, "=", point(2)))) == size
    odd_one_out = Share(Either(dwellers, t.named("stray")), (Leg(t.step("lives in")),))
    assert ["stray", "lives in", "Elsewhere"] in evidence(executor, odd_one_out, None)[0]
    members = executor.run(dwellers)[-5000:]
    assert evidence(executor, dwellers, members.tolist()) == [[["Hub", "^lives in", n]] for n in t.world.names(members)]


@pytest.mark.parametrize(
    ("number", "digits"),
    [(3.0, "3"), (100.0, "100"), (1e21, "1" + "0" * 21), (2 / 3, "0.666667"), (-1e-9, "0"), (-2.5, "-2.5")],
)
def test_numbers_are_plain_digits(number, digits):
    assert spell(number) == digits


@pytest.mark.parametrize(
    ("relation", "form", "words"),
    [
        ("/people/person/place_of_birth", "noun", "place of birth"),
        ("http://example.org/ontology#birthPlace", "noun", "birth place"),
        ("has_genre", "noun", "genre"),
        ("children", "noun", "children"),
        ("borders", "verb", "borders"),
        ("worked at", "verb", "worked at"),
        ("directed_by", "state", "directed by"),
        ("is part of", "state", "part of"),
    ],
)
def test_a_relation_is_used_as_its_name_allows(relation, form, words):
    assert phrasing(relation) == (form, words)


def test_verbs_agree_with_many():
    verbs = ["passes through", "carries", "has", "is in", "uses", "won"]
    assert [agreeing(verb, True) for verb in verbs] == ["pass through", "carry", "have", "are in", "use", "won"]


def test_a_stored_program_leaves_its_hash_behind():
    program = Count(Both(Members("river"), Named((1,))))
    stored = pickle.dumps(program)
    assert pickle.loads(stored) in {program}
    assert pickle.dumps(program) == stored
