import pytest

from hyperqa.tasks.language.quantities import find_quantities


def day(year, month, number):
    return year + ((month - 1) * 31 + number - 1) / 372


def found(text):
    return [(text[one.start : one.end], one.kind, one.low, one.high) for one in find_quantities(text)]


@pytest.mark.parametrize(
    ("said", "value", "unit"),
    [
        ("1,250.5", 1250.5, ""),
        ("-7", -7, ""),
        ("2.5 million", 2_500_000, ""),
        ("a hundred", 100, ""),
        ("40k", 40_000, ""),
        ("seventeen", 17, ""),
        ("twenty-five", 25, ""),
        ("a dozen", 12, ""),
        ("$30", 30, "$"),
        ("15%", 15, "%"),
        ("3 km", 3, "km"),
        ("3km", 3, "km"),
        ("200 square miles", 200, "square miles"),
        ("2:30 pm", 14.5, "o'clock"),
        ("12 am", 0, "o'clock"),
    ],
)
def test_a_number_has_its_value_and_unit(said, value, unit):
    (one,) = find_quantities(f"Which are over {said}?")
    assert (one.kind, one.low, one.high, one.unit) == ("number", value, value, unit)


@pytest.mark.parametrize(
    ("said", "kind", "first", "last"),
    [
        ("2021-03-04", "date", (2021, 3, 4), (2021, 3, 4)),
        ("4 March 2021", "date", (2021, 3, 4), (2021, 3, 4)),
        ("March 4th, 2021", "date", (2021, 3, 4), (2021, 3, 4)),
        ("25/12/1999", "date", (1999, 12, 25), (1999, 12, 25)),
        ("Sept 1990", "date", (1990, 9, 1), (1990, 9, 31)),
        ("1980s", "date", (1980, 1, 1), (1989, 12, 31)),
        ("60s", "date", (1960, 1, 1), (1969, 12, 31)),
        ("1800s", "date", (1800, 1, 1), (1899, 12, 31)),
        ("19th century", "date", (1801, 1, 1), (1900, 12, 31)),
        ("2nd of January", "day", (0, 1, 2), (0, 1, 2)),
        ("May", "day", (0, 5, 1), (0, 5, 31)),
    ],
)
def test_a_date_spans_all_the_days_that_it_means(said, kind, first, last):
    assert found(f"Who joined in {said}?") == [(said, kind, pytest.approx(day(*first)), pytest.approx(day(*last)))]


def test_several_come_in_reading_order():
    assert found("the third of 12 between 1990 and 2nd") == [
        ("third", "ordinal", 3, 3),
        ("12", "number", 12, 12),
        ("1990", "number", 1990, 1990),
        ("2nd", "ordinal", 2, 2),
    ]
    assert [one.may_be_year for one in find_quantities("12, 1990, 1990.5 and 5000")] == [False, True, False, False]


@pytest.mark.parametrize("text", ["Who may join?", "Does Jan play?", "Is someone often at gate B12?", ""])
def test_other_words_are_no_quantity(text):
    assert found(text) == []
