import pytest
from worlds import built

from helpers import make_source, write_csv
from hyperqa.tasks.language.words import stems
from hyperqa.tasks.linking.mentions import Finder, tokenize

NAMES = {
    "marie": "Marie Curie",
    "pierre": "Pierre Curie",
    "zola": "Émile Zola",
    "tolkien": "John Tolkien",
    "paris_fr": "Paris",
    "paris_tx": "Paris",
    "york": "York",
    "new_york": "New York",
    "ohio": "Ohio",
    "ohio_river": "Ohio River",
    "france": "France",
    "greenland": "Greenland",
    "us": "United States",
    "who": "The Who",
    "chemistry": "chemistry",
    "room": "Room 12",
}
SCHEMA_WORDS = set(stems("born river long live sing"))
ENGLISH = {"parts", "pork"}


@pytest.fixture(scope="module")
def mentions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mentions")
    source = make_source(folder / "source", [(key, "near", "france") for key in NAMES])
    write_csv(source / "entities.csv", ("id", "name"), NAMES.items())
    world = built(source, folder / "w")
    finder = Finder(world.knowledge.names, {}, lambda _: True, SCHEMA_WORDS.__contains__, ENGLISH.__contains__)

    def find(text):
        tokens = tokenize(text)
        return [
            (text[tokens[one.first].start : tokens[one.last].end], one.how, sorted(map(world.id_of, one.codes)))
            for one in finder.find(text, tokens)
        ]

    return find


@pytest.mark.parametrize(
    ("said", "how", "ids"),
    [
        ("Marie Curie", "exact", ["marie"]),
        ("emile ZOLA", "exact", ["zola"]),
        ("New York", "exact", ["new_york"]),
        ("Paris", "exact", ["paris_fr", "paris_tx"]),
        ("Zola", "part", ["zola"]),
        ("Curie", "part", ["marie", "pierre"]),
        ("P Curie", "typo", ["pierre"]),
        ("Tolkein", "typo", ["tolkien"]),
        ("Maire Curie", "typo", ["marie"]),
        ("Piere Curei", "typo", ["pierre"]),
        ("Green Land", "loose", ["greenland"]),
        ("French", "loose", ["france"]),
        ("USA", "loose", ["us"]),
        ("chemists", "loose", ["chemistry"]),
    ],
)
def test_a_name_is_found_as_people_type_it(mentions, said, how, ids):
    assert mentions(f"What about {said}?") == [(said, how, ids)]


def test_a_possessive_names_its_owner(mentions):
    assert [ids for *_, ids in mentions("How long is Marie Curie's river?")] == [["marie"]]


def test_a_name_inside_another_stays_where_the_rest_means_something(mentions):
    assert [ids for *_, ids in mentions("How long is the Ohio River?")] == [["ohio"], ["ohio_river"]]


@pytest.mark.parametrize("text", ["Who was born?", "What about pork parts?", "What about Zorblax?"])
def test_everyday_words_and_strangers_name_nothing(mentions, text):
    assert mentions(text) == []


def test_a_number_is_never_a_slip_for_another(mentions):
    assert all(how != "typo" for _, how, _ in mentions("What about Room 13?"))


def test_signs_become_words():
    assert [token.word for token in tokenize("No. 5 >= 10%")] == ["number", "5", "minimum", "10", "percent"]
