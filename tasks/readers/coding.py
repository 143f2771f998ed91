"""From facts as text to integer codes. Codes follow sorted order, so the order of a file's rows changes nothing."""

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
    known = pl.concat([facts["head"].unique(), names["entity"]]).unique()
    numbered = known.filter(known.str.contains(_NUMBER))
    if numbered.is_empty():
        return []
    tails = facts.filter(col("literal").is_null()).select("relation", "tail").unique()
    shares = tails.group_by("relation").agg(
        numeric=col("tail").str.contains(_NUMBER).mean(), known=col("tail").is_in(numbered.implode()).mean()
    )
    ids_are_numbers = len(numbered) >= MOSTLY * len(known)
    needed = KNOWN_AS_HEADS if ids_are_numbers and names.is_empty() else KNOWN_WHERE_LISTED
    values = []
    links = []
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


def _entities(ids: pl.Series, values: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    spellings = pl.concat([names.drop_nulls().unique(maintain_order=True), values])
    by_entity = spellings.group_by("entity").agg(col("name").first(), aliases=col("name").slice(1))
    entities = pl.DataFrame({"entity": ids}).with_row_index("code")
    return entities.join(by_entity, on="entity", how="left", maintain_order="left").with_columns(
        col("name").fill_null(col("entity")),
        col("aliases").fill_null([]),
        literal=col("entity").is_in(values["entity"].implode()),
    )


def _value_ids(texts: pl.Series, things: pl.Series) -> pl.DataFrame:
    """(entity, name) of each value. Its id is its text, in quotes where an entity has that id."""
    values = pl.DataFrame({"entity": texts, "name": texts})
    clashes = texts.is_in(things.implode())
    while clashes.any():
        quoted = pl.when(clashes).then('"' + col("entity") + '"').otherwise("entity")
        values = values.with_columns(entity=quoted)
        taken = values["entity"].is_in(things.implode()) | values["entity"].is_duplicated()
        clashes = taken & (values["entity"] != texts)
    return values


def coded_knowledge(source: "Source") -> dict[str, pl.DataFrame]:
    """The entities, relations, facts, qualifiers and declared classes."""
    names = source.names.frame()
    classes = source.classes.frame()
    facts = _settled(source.facts.frame(), names, source)
    people = pl.Series(
        [person for photo in source.photos.values() for person in photo["people"] if person], dtype=pl.String
    )
    linked = facts["tail"].filter(~facts["literal"])
    things = pl.concat([facts["head"], linked, names["entity"], classes["entity"], people]).unique()
    values = _value_ids(facts["tail"].filter(facts["literal"]).unique(), things)
    ids = pl.concat([things, values["entity"]]).sort()
    relations = facts["relation"].unique().sort()

    tail = col("tail")
    if len(renamed := values.filter(col("entity") != col("name"))):
        tail = pl.when("literal").then(tail.replace(renamed["name"], renamed["entity"])).otherwise(tail)
    entity_codes = pl.Enum(ids)
    codes = {
        "head": col("head").cast(entity_codes).to_physical(),
        "relation": col("relation").cast(pl.Enum(relations)).to_physical(),
        "tail": tail.cast(entity_codes).to_physical(),
    }
    qualifiers = source.qualifiers.frame()
    if len(qualifiers):
        qualifiers = qualifiers.join(facts, on=list(codes)).with_columns(**codes)
    described = pl.DataFrame({"relation": relations}).with_row_index("code")
    described = described.with_columns(
        unit=pl.Series([source.units.get(name) for name in relations], dtype=pl.String),
        value_type=pl.Series([source.value_types.get(name) for name in relations], dtype=pl.String),
    )
    classes = classes.with_columns(col("entity").cast(entity_codes).to_physical(), inferred=False)
    return {
        "entities": conform("entities", _entities(ids, values, names)),
        "relations": conform("relations", described),
        "facts": conform("facts", facts.select(**codes)).unique().sort(*codes),
        "qualifiers": conform("qualifiers", qualifiers).unique().sort(pl.all()),
        "classes": conform("classes", classes).unique().sort(pl.all()),
    }
