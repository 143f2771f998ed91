"""What each relation points at: entities, numbers, dates, flags or text; and the numbers' and dates' values."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from hyperqa.tasks.graph.arrays import Columns, paired
from hyperqa.tasks.language.text import as_words
from hyperqa.tasks.language.values import looks_like_date, parse_column
from hyperqa.warehouse.schemas import conform

MIN_READABLE = 0.5  # of a relation's distinct tails
MEASURED = ("number", "date")
_FLAGS = ("yes", "no", "true", "false")
_FLAG_LETTERS = (["f", "t"], ["n", "y"])  # only both together, since one alone may be a grade or a sex
_PLAIN_NUMBER = r"^[-+]?[0-9]{1,15}(\.[0-9]{1,20})?$"
_HOLDS_A_NUMBER = r"(^|[^\pL\d]|USD|EUR|GBP)\d"  # and not just an id such as Q42
_TRIED_FIRST = 300  # of a long column's tails, to pass over one of addresses or titles unread
_YEARS = (100, 2200)
_NAMES_A_TIME = re.compile(
    r"\b(year|date|born|birth|died|death|season|founded|established|released|published|opened|built|since)\b"
)
_NAMES_AN_AMOUNT = re.compile(r"\b(per|rate|count|number|weight|total)\b")
col = pl.col


class Reading(NamedTuple):
    value_type: str | None
    unit: str | None
    values: pl.DataFrame  # relation, tail, value, dated


def _holds_years(relation: str, values: pl.Series) -> bool:
    words = as_words(relation)
    if not _NAMES_A_TIME.search(words) or _NAMES_AN_AMOUNT.search(words):
        return False
    plausible = (values == values.floor()) & (values <= _YEARS[1])
    return plausible.all() and 2 * (values >= _YEARS[0]).sum() > len(values)


def _worth_reading(names: pl.Series, unit: str | None) -> bool:
    if len(names) <= _TRIED_FIRST:
        return True
    texts = names.gather_every(len(names) // _TRIED_FIRST).str.replace_all("_", " ").to_list()
    read = sum(
        bool(value) or looks_like_date(text) for value, text in zip(parse_column(texts, unit), texts, strict=True)
    )
    return read >= MIN_READABLE / 2 * len(texts)


def _read(tails: pl.DataFrame, relation: str, unit: str | None) -> Reading:
    """Read the distinct tails of one relation."""
    unsettled = 0
    plain = tails["name"].str.contains(_PLAIN_NUMBER)
    if (plain | ~tails["name"].str.contains(r"\d")).all():
        values = tails.filter(plain).with_columns(value=col("name").cast(pl.Float64), dated=False)
    elif not _worth_reading(tails["name"], unit):
        return Reading(None, None, conform("values"))
    else:
        texts = tails["name"].str.replace_all("_", " ").to_list()
        parsed = parse_column(texts, unit)
        unsettled = sum(value is None and looks_like_date(text) for value, text in zip(parsed, texts, strict=True))
        unit = next((value.unit for value in parsed if value and value.unit), unit)
        values = tails.with_columns(
            value=pl.Series([value and value.exact for value in parsed], dtype=pl.Float64),
            dated=pl.Series([value and value.dated for value in parsed], dtype=pl.Boolean),
        ).drop_nulls("value")
    values = conform("values", values)
    if len(values) + unsettled < MIN_READABLE * len(tails):
        return Reading(None, None, values.clear())
    if unsettled or values["dated"].any() or (not unit and _holds_years(relation, values["value"])):
        return Reading("date", None, values.filter(col("value") != 0))
    return Reading("number", unit, values)


def _tails(facts: pl.DataFrame, entities: pl.DataFrame, marked: np.ndarray, relation_count: int) -> pl.DataFrame:
    """The distinct (relation, tail, name) of every relation that has a marked tail."""
    relation = facts["relation"].to_numpy()
    chosen = np.bincount(relation[marked[facts["tail"].to_numpy()]], minlength=relation_count) > 0
    tails = facts.select("relation", "tail").filter(chosen[relation]).unique().sort("relation", "tail")
    return tails.with_columns(name=entities["name"].gather(tails["tail"]))


def _flag_relations(tails: pl.DataFrame) -> list[int]:
    spelt = tails.with_columns(col("name").str.to_lowercase())
    short = spelt.filter((col("name").is_in(_FLAGS) | (col("name").str.len_bytes() == 1)).all().over("relation"))
    words = short.group_by("relation").agg(col("name").unique().sort())
    return [relation for relation, names in words.iter_rows() if set(names) <= set(_FLAGS) or names in _FLAG_LETTERS]


def read_values(entities: pl.DataFrame, relations: pl.DataFrame, facts: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """`values`, with `relations` given their types and units, and `entities` their `literal`.

    A type, unit or literal that the reader has set stands.
    """
    head, relation, tail = (facts[column].to_numpy() for column in ("head", "relation", "tail"))
    types: list[str | None] = relations["value_type"].to_list()
    units: list[str | None] = relations["unit"].to_list()
    digits = col("name").str.contains(_HOLDS_A_NUMBER)
    maybe_value = entities.select(digits | col("name").str.contains("(?i)^(yes|no|true|false|t|y)$")).to_series()
    tails = _tails(facts, entities, maybe_value.to_numpy(), len(relations))

    for code in _flag_relations(tails):
        types[code] = types[code] or "boolean"
    values = [conform("values")]
    numeric = tails.filter(digits.mean().over("relation") >= MIN_READABLE)
    for (code,), column in numeric.partition_by("relation", as_dict=True).items():
        if types[code] is None or types[code] in MEASURED:
            reading = _read(column, relations["relation"][code], units[code])
            types[code] = reading.value_type and (types[code] or reading.value_type)
            units[code] = reading.unit
            values.append(reading.values)

    def count(nodes: np.ndarray) -> np.ndarray:
        return np.bincount(nodes, minlength=len(entities))

    holds_values = np.array([kind not in (None, "entity") for kind in types], bool)
    as_value = count(tail[holds_values[relation]])
    only_a_value = (as_value > 0) & (as_value == count(tail)) & (count(head) == 0)
    literal = entities["literal"].fill_null(False).to_numpy() | only_a_value
    sizes = np.bincount(relation, minlength=len(relations))
    mostly_literal = 2 * np.bincount(relation[literal[tail]], minlength=len(relations)) > sizes
    types = [kind or ("text" if text else "entity") for kind, text in zip(types, mostly_literal, strict=True)]
    return {
        "entities": entities.with_columns(literal=literal),
        "relations": relations.with_columns(
            value_type=pl.Series(types, dtype=pl.String), unit=pl.Series(units, dtype=pl.String), facts=sizes
        ),
        "values": pl.concat(values),
    }


def comparable_values(values: pl.DataFrame) -> Columns:
    """(key, exact, shown, dated), keyed by forward step and tail. A date is `shown` as its year."""
    relation, tail, exact, dated = (column.to_numpy() for column in values)
    shown = np.where(dated, np.floor(exact), exact)
    # Where every date is a plain year AD, years gone by are just a difference.
    dated = dated & ((exact != shown) | (dated & (shown < 0))).any()
    return {"key": paired(2 * relation + 1, tail), "exact": exact, "shown": shown, "dated": dated}
