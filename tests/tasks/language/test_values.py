import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperqa.tasks.language.units import convert
from hyperqa.tasks.language.values import parse_column, parse_date, years_between


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,234.5", "-12", "1e5", "007", ".5"], [1234.5, -12, 1e5, 7, 0.5]),
        (["1.234,5", "1,5", "2.000"], [1234.5, 1.5, 2000]),
        (["$3 million", "$900,000"], [3e6, 9e5]),
        (["180 cm", "175cm", "2 m"], [180, 175, 200]),
        (["500 km", "900 m", "12 KM", "1 mile", "3 kg", "7"], [500, 0.9, 12, 1.609344, None, None]),
        (["900k", "1.1 million", "2bn", "3M", "4m", "250"], [9e5, 1.1e6, 2e9, 3e6, 4e6, 250]),
        (["$3m", "USD 5", "-$2", "7 dollars", "€4"], [3e6, 5, -2, 7, None]),
        (["20 °C", "5°C", "212 °F", "32°F", "300 K"], [20, 5, 100, 0, 26.85]),
        (["2 km2", "3 km²", "50 ha", "4 sq km", "1 square mile"], [2, 3, 0.5, 4, 2.58998811034]),
        (["70 in", "5 ft 11 in", "6'1\""], [70, 71, 73]),
        (["90 min", "1h 30m", "2 hours", "45 mins"], [90, 90, 120, 45]),
        (["9am", "12 pm", "12:30 AM", "14:45"], [9, 12, 0.5, 14.75]),
        (["950", "1000km", "1200"], [950, 1000, 1200]),
        (["180", "175", "2 m"], [180, 175, None]),
        (["1st", "22nd", "12 Angry Men"], [1, 22, None]),
        (["0000-00-00", "0 BC", "1950-00-00"], [None, None, 1950]),
        (["63 BC", "AD 14", "-0470-01-01", "0942-01-01", "15 March 44 BCE"], [-63, 14, -470, 942, -44]),
        (["1950-09-17T00:00:00Z", "Sept 17, 1950", "17.09.1950", "May 1950", "1950"], [1950] * 5),
        (["Paris", "12th arrondissement of Paris", "nan", "Marseille 2024"], [None] * 4),
    ],
)
def test_spellings(texts, expected):
    assert [value and value.shown for value in parse_column(texts)] == expected


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %B %Y", "%b %d, %Y", "%d.%m.%Y", "%d-%b-%Y"]
)
@given(dates=st.lists(st.dates().filter(lambda date: date.year >= 1000), min_size=1, max_size=5))
def test_dates_keep_their_order(spelling, dates):
    dates.append(dates[0].replace(day=25))  # this one shows which number is the day
    exact = [value.exact for value in parse_column([date.strftime(spelling) for date in dates])]
    assert [sorted(exact).index(value) for value in exact] == [sorted(dates).index(date) for date in dates]


def test_dates_of_unsettled_order_have_no_value():
    assert parse_column(["01/02/2024", "02/01/2024", "05/05/2024"]) == [None] * 3
    assert parse_column(["01/02/2024", "13/01/2024", "01/13/2024"]) == [None] * 3
    assert [value and value.shown for value in parse_column(["99/99/9999", "13/01/2024"])] == [None, 2024]


@pytest.mark.parametrize(
    ("born", "died", "age"),
    [("23 September 63 BC", "19 August AD 14", 75), ("1 BC", "AD 1", 1), ("1990-03-07", "2020-03-07", 30)],
)
def test_years_are_counted_as_ages_are_with_no_year_zero(born, died, age):
    assert years_between(parse_date(born).exact, parse_date(died).exact) == age


def test_a_declared_unit_is_that_of_bare_numbers():
    assert [(value.exact, value.unit) for value in parse_column(["5", "900 m"], "km")] == [(5, "km"), (0.9, "km")]


@given(st.text(max_size=12) | st.sampled_from(["9**9**9", "m/", "per", "in in", "nan", "sq", "degC/m"]))
def test_any_word_converts_or_gives_none(word):
    assert isinstance(convert(1.0, word, "km"), float | None)
