"""From facts as text to integer codes. Codes follow sorted order, so the order of a file's rows changes nothing."""

from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from hyperqa.tasks.readers.journal import listed
from hyperqa.tasks.readers.wording import QUANTITY_WORDS, plain_words
from hyperqa.warehouse.schemas import conform

if TYPE_CHECKING:
    from hyperqa.tasks.readers.source import Source

_NUMBER = r"^[-+]?[0-9]+(\.[0-9]+)?$"
MOSTLY = 0.5
# The share of a relation's numbers that must be ids for it to be a link.
KNOWN_WHERE_LISTED = 0.9  # where a file lists the entities
KNOWN_AS_HEADS = 0.3  # where only heading a fact shows one
col = pl.col


def _numbers_that_are_values(facts: pl.DataFrame, names: pl.DataFrame, source: "Source") -> list[str]:
    """The relations of plain triples whose tails are amounts, though some are spelt like an entity's id."""
    known = pl.concat([facts["head"], names["entity"]], rechunk=False)
    is_number = known.str.contains(_NUMBER)
    if not is_number.any():
        return []
    numbered = known.filter(is_number).unique()
    tails = facts.filter(col("literal").is_null()).select("relation", "tail").unique()
    shares = tails.group_by("relation").agg(
        numeric=col("tail").str.contains(_NUMBER).mean(), known=col("tail").is_in(numbered.implode()).mean()
    )
    ids_are_numbers = is_number.sum() >= MOSTLY * len(known)
    needed = KNOWN_AS_HEADS if ids_are_numbers and names.is_empty() else KNOWN_WHERE_LISTED
    values: list[str] = []
    links: list[str] = []
    for relation, _, share in shares.filter(col("numeric") >= MOSTLY, col("known") > 0).sort("relation").iter_rows():
        if relation not in (*source.settings.links, *source.settings.values):
            is_amount = ids_are_numbers and not QUANTITY_WORDS.isdisjoint(plain_words(relation).split())
            (values if is_amount or share < needed else links).append(relation)
    if values:
        source.note("facts", f"numbers read as values, though some equal an id: {listed(values)}")
    if links:
        source.note("facts", f"numbers read as ids: {listed(links)}")
    if ids_are_numbers:
        source.value_types |= dict.fromkeys(links, "entity")
    return values


def _settled(facts: pl.DataFrame, names: pl.DataFrame, source: "Source") -> pl.DataFrame:
    """Facts with no null left in `literal`."""
    if not facts["literal"].has_nulls():
        return facts
    source.value_types |= dict.fromkeys(source.settings.links, "entity")
    values = [*source.settings.values, *_numbers_that_are_values(facts, names, source)]
    return facts.with_columns(col("literal").fill_null(col("relation").is_in(values) if values else False))


class Codebook:
    """Texts to their places in sorted order. Each text is hashed once, which is most of a large build's reading."""

    def __init__(self) -> None:
        self._kind = pl.Categorical(pl.Categories.random())
        self._count = 0

    def enter(self, texts: pl.Series) -> pl.Series:
        """Provisional codes, for `final` to turn into places once every text is entered."""
        entered = texts.cast(self._kind)
        if len(entered):
            self._count = max(self._count, entered.to_physical().to_frame().max().item() + 1)
        return entered

    @cached_property
    def _order(self) -> pl.DataFrame:
        codes = pl.int_range(self._count, dtype=pl.UInt32, eager=True)
        return pl.DataFrame({"provisional": codes, "text": codes.cat.to(self._kind).cast(pl.String)}).sort("text")

    @property
    def texts(self) -> pl.Series:
        return self._order["text"]

    @cached_property
    def _places(self) -> pl.Series:
        return self._order["provisional"].arg_sort().cast(pl.Int32)

    def final(self, entered: pl.Series) -> pl.Series:
        return self._places.gather(entered.to_physical()).rename(entered.name)


def _value_ids(texts: pl.Series, things: pl.Series) -> pl.DataFrame:
    """(entity, name) of each value. Its id is its text, in quotes where an entity has that id."""
    values = pl.DataFrame({"entity": texts, "name": texts})
    if texts.is_empty():
        return values
    alike = things.filter(things.is_in(texts.implode()) | things.str.starts_with('"')).unique().implode()
    clashes = texts.is_in(alike)
    while clashes.any():
        quoted = pl.when(clashes).then('"' + col("entity") + '"').otherwise("entity")
        values = values.with_columns(entity=quoted)
        taken = values["entity"].is_in(alike) | values["entity"].is_duplicated()
        clashes = taken & (values["entity"] != texts)
    return values


def _entities(ids: pl.Series, names: pl.DataFrame, literals: pl.Series) -> pl.DataFrame:
    """From the ids in order, each (code, name) in order of preference, and the codes of the values."""
    spellings = names.drop_nulls().unique(maintain_order=True)
    by_code = spellings.group_by("code").agg(col("name").first(), aliases=col("name").slice(1))
    entities = pl.DataFrame({"code": pl.int_range(len(ids), dtype=pl.Int32, eager=True), "entity": ids})
    return entities.join(by_code, on="code", how="left", maintain_order="left").with_columns(
        col("name").fill_null(col("entity")),
        col("aliases").fill_null([]),
        literal=col("code").is_in(literals.implode()),
    )


def _relations(names: pl.Series, source: "Source") -> pl.DataFrame:
    units = pl.Series([source.units.get(name) for name in names], dtype=pl.String)
    value_types = pl.Series([source.value_types.get(name) for name in names], dtype=pl.String)
    return pl.DataFrame({"relation": names, "unit": units, "value_type": value_types}).with_row_index("code")


def _sorted_once(table: str, frame: pl.DataFrame) -> pl.DataFrame:
    """Dropping repeats after the sort takes a third of the time of `unique`, and far less memory."""
    differs = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    return conform(table, frame).sort(pl.all()).filter(differs)


def coded_knowledge(source: "Source") -> dict[str, pl.DataFrame]:
    """The entities, relations, facts, qualifiers and declared classes."""
    names = source.names.frame()
    classes = source.classes.frame()
    facts = _settled(source.facts.frame(), names, source)
    qualifiers = source.qualifiers.frame()
    qualifiers = qualifiers.join(facts if len(qualifiers) else facts.clear(), on=["head", "relation", "tail"])
    pictured = [person for photo in source.photos.values() for person in photo["people"] if person]
    people = pl.Series(pictured, dtype=pl.String)

    linked = facts["tail"].filter(~facts["literal"])
    things = pl.concat([facts["head"], linked, names["entity"], classes["entity"], people], rechunk=False)
    values = _value_ids(facts["tail"].filter(facts["literal"]).unique(), things)
    renamed = values.filter(col("entity") != col("name"))
    entities = Codebook()
    relations = Codebook()

    def entered(triples: pl.DataFrame) -> pl.DataFrame:
        if len(renamed):
            value_id = col("tail").replace(renamed["name"], renamed["entity"])
            triples = triples.with_columns(tail=pl.when("literal").then(value_id).otherwise("tail"))
        ends = (entities.enter(triples[end]) for end in ("head", "tail"))
        return triples.with_columns(*ends, relations.enter(triples["relation"]))

    def final(triples: pl.DataFrame) -> pl.DataFrame:
        ends = (entities.final(triples[end]) for end in ("head", "tail"))
        return triples.with_columns(*ends, relations.final(triples["relation"]))

    facts = entered(facts)
    qualifiers = entered(qualifiers)
    names = pl.concat([names, renamed, people.to_frame("entity")], how="diagonal")
    named = entities.enter(names["entity"])
    classed = entities.enter(classes["entity"])
    literals = entities.enter(values["entity"])

    names = names.with_columns(code=entities.final(named)).drop("entity")
    classes = classes.with_columns(entities.final(classed), inferred=False)
    return {
        "entities": conform("entities", _entities(entities.texts, names, entities.final(literals))),
        "relations": conform("relations", _relations(relations.texts, source)),
        "facts": _sorted_once("facts", final(facts)),
        "qualifiers": _sorted_once("qualifiers", final(qualifiers)),
        "classes": _sorted_once("classes", classes),
    }
