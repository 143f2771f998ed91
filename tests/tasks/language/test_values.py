import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperqa.tasks.language.values import parse_column


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,234.5", "-12", "1e5", "007", ".5"], [1234.5, -12, 1e5, 7, 0.5]),
        (["1.234,5", "1,5", "2.000"], [1234.5, 1.5, 2000]),
        (["$3 million", "$900,000"], [3e6, 9e5]),
        (["180 cm", "175cm", "2 m"], [180, 175, 200]),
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


def test_an_ambiguous_date_has_no_value():
    assert parse_column(["01/02/2024", "02/01/2024"]) == [None, None]
