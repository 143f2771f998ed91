"""Wikidata's JSON: a dump with one entity a line, or what its API returns."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl

from hyperqa.tasks.language.text import clean
from hyperqa.tasks.readers.files import first_bytes, read_json, read_json_object, suffix_of, utf8_stream
from hyperqa.tasks.readers.formats import JSON_SUFFIXES
from hyperqa.tasks.readers.graphs.hierarchy import with_superclasses
from hyperqa.tasks.readers.growing import GrowingTable, Row
from hyperqa.tasks.readers.journal import counted, listed
from hyperqa.tasks.readers.source import TRIPLE, Source
from hyperqa.warehouse import UserError

SNIFFED_BYTES = 2**12
INSTANCE_OF = "P31"
SUBCLASS_OF = "P279"
_LANGUAGES = ("en", "en-gb", "en-us", "en-ca", "mul")
_MONTH_PRECISION = 10
_YEAR_PRECISION = 9
_NOT_KNOWLEDGE = {
    "external-id": "external ids",
    "commonsMedia": "pictures",
    "geo-shape": "maps",
    "tabular-data": "tables",
}
_TIME = re.compile(r"([+-])0*(\d+)-(\d\d)-(\d\d)")
_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError)
_CLAIM = {**dict.fromkeys((*TRIPLE, "unit"), pl.String), "literal": pl.Boolean}
col = pl.col


@cache
def common_labels() -> dict[str, str]:
    """Labels of much-used properties, units and classes, which an extract seldom carries along."""
    return tomllib.loads(files(__package__).joinpath("wikidata_labels.toml").read_text(encoding="utf-8"))


def is_wikidata(path: Path) -> bool:
    start = first_bytes(path, SNIFFED_BYTES) if suffix_of(path) in JSON_SUFFIXES else b""
    return bool(re.search(rb'"id":\s*"[QP]\d+"', start) and re.search(rb'"(labels|claims)":\s*[{\[]', start))


def _entities(path: Path, source: Source) -> Iterator[tuple[int, Any]]:
    """Each entity, parsed or as its line of a dump."""
    start = first_bytes(path, SNIFFED_BYTES)
    if re.match(rb'\W*"entities"', start):
        entities = read_json_object(path, source).get("entities")
        if not isinstance(entities, dict):
            raise UserError(f"{path}: `entities` should be an object keyed by id.")
        yield from enumerate(entities.values(), 1)
    elif re.match(rb"[^{]*\{[ \r]*\n", start) or re.match(rb"[^\[{]*\[ *\{", start):  # not laid out in lines
        whole = read_json(path, source)
        yield from enumerate(whole if isinstance(whole, list) else [whole], 1)
    else:
        with utf8_stream(path, source) as file:
            yield from ((number, text) for number, line in enumerate(file, 1) if (text := line.strip(b"[], \r\n")))


def _date(value: dict[str, Any]) -> str | None:
    match = _TIME.match(value["time"])
    if not match or value["precision"] < _YEAR_PRECISION:
        return None
    sign, year, month, day = match.groups()
    if sign == "-":
        return f"{year} BC"
    known = {_YEAR_PRECISION: [], _MONTH_PRECISION: [month]}.get(value["precision"], [month, day])
    return "-".join([year.zfill(4), *known]) if known or len(year) > 3 else f"{year} AD"


def _tail(snak: dict[str, Any], unread: Counter[str]) -> Row | None:
    if kind := _NOT_KNOWLEDGE.get(snak.get("datatype", "")) or ("datavalue" not in snak and "unknown values"):
        unread[kind] += 1
        return None
    value = snak["datavalue"]["value"]
    text = None
    match snak["datavalue"]["type"]:
        case "wikibase-entityid":
            return {"tail": clean(value.get("id") or f"Q{value['numeric-id']}"), "literal": False}
        case "quantity":
            unit = value["unit"].rsplit("/", 1)[-1]
            return {"tail": clean(value["amount"].lstrip("+")), "literal": True, "unit": None if unit == "1" else unit}
        case "time":
            text = _date(value)
        case "monolingualtext":
            text = value["text"]
        case "globecoordinate":
            text = f"{value['latitude']}, {value['longitude']}"
        case "string":
            text = value
    if not text or not clean(text):
        unread["vague dates or other values"] += 1
        return None
    return {"tail": clean(text), "literal": True}


def _names(entity: dict[str, Any]) -> list[str]:
    labels = entity.get("labels") or {}
    aliases = entity.get("aliases") or {}
    english = [labels[language] for language in _LANGUAGES if language in labels]
    others = [alias for language in _LANGUAGES for alias in aliases.get(language, [])]
    return [clean(label["value"]) for label in (english or list(labels.values())[:1]) + others]


def _claims(entity: dict[str, Any], unread: Counter[str]) -> tuple[list[Row], list[Row]]:
    """The statements of the best rank, which are what Wikidata holds true now, and their qualifiers."""
    facts = []
    qualifiers = []
    for relation, statements in (entity.get("claims") or {}).items():
        ranks = [statement.get("rank", "normal") for statement in statements]
        best = "preferred" if "preferred" in ranks else "normal"
        for statement, rank in zip(statements, ranks, strict=True):
            if rank != best:
                unread["outranked statements"] += 1
            elif tail := _tail(statement["mainsnak"], unread):
                facts.append({"head": clean(entity["id"]), "relation": relation, **tail})
                for name, snaks in (statement.get("qualifiers") or {}).items():
                    values = filter(None, (_tail(snak, unread) for snak in snaks))
                    qualifiers += [
                        facts[-1] | {"qualifier": name, "value": value["tail"], "value_unit": value.get("unit")}
                        for value in values
                    ]
    if description := (entity.get("descriptions") or {}).get("en"):
        facts.append(
            {
                "head": clean(entity["id"]),
                "relation": "description",
                "tail": clean(description["value"]),
                "literal": True,
            }
        )
    return facts, qualifiers


def read_wikidata(paths: list[Path], source: Source) -> None:
    names = GrowingTable({"entity": pl.String, "name": pl.String})
    claims = GrowingTable(_CLAIM)
    qualifiers = GrowingTable(_CLAIM | dict.fromkeys(("qualifier", "value", "value_unit"), pl.String))
    for path in paths:
        unread: Counter[str] = Counter()
        for line, item in _entities(path, source):
            try:
                entity = json.loads(item) if isinstance(item, bytes) else item
                spellings = [{"entity": clean(entity["id"]), "name": name} for name in _names(entity) if name]
                stated, qualified = _claims(entity, unread) if entity["id"].startswith("Q") else ([], [])
            except _MALFORMED as error:
                source.reject(path.name, line, f"not a Wikidata entity ({type(error).__name__}: {error})")
                continue
            names.add_rows(spellings)
            claims.add_rows(stated)
            qualifiers.add_rows(qualified)
            source.accepted[path.name] += 1
        source.note(path.name, f"read as Wikidata: {source.accepted[path.name]:,} entities, named in English")
        if unread:
            source.note(path.name, f"not read: {listed(f'{count:,} {kind}' for kind, count in sorted(unread.items()))}")
    _add_labelled(paths[0].name, names.frame(), claims.frame(), qualifiers.frame(), source)


def _add_labelled(
    file: str, names: pl.DataFrame, claims: pl.DataFrame, qualifiers: pl.DataFrame, source: Source
) -> None:
    links = claims.filter(~col("literal"))
    common = pl.DataFrame({"entity": list(common_labels()), "name": list(common_labels().values())})
    best = pl.concat([names, common]).unique("entity", keep="first")

    def label(column: str) -> pl.Expr:
        return col(column).replace(best["entity"], best["name"])

    def with_unit(amount: pl.Expr, unit: str) -> pl.Expr:
        return pl.concat_str(amount, label(unit), separator=" ", ignore_nulls=True)

    spelt = {"relation": label("relation"), "tail": with_unit(col("tail"), "unit")}
    source.add_facts(file, claims.with_columns(**spelt))
    value = with_unit(label("value"), "value_unit")
    source.qualifiers.add_frame(qualifiers.with_columns(**spelt, qualifier=label("qualifier"), value=value))
    source.value_types |= dict.fromkeys(links.select(label("relation").unique()).to_series(), "entity")

    coded = claims.filter(col("tail").str.contains(r"^0\d+$"))
    source.value_types |= dict.fromkeys(coded.select(label("relation").unique()).to_series(), "text")

    is_property = col("entity").str.starts_with("P")
    source.names.add_frame(names.filter(~is_property))
    source.names.add_frame(common.join(links, left_on="entity", right_on="tail", how="semi"))
    used = names.join(claims, left_on="entity", right_on="relation", how="semi")
    for term, alias in used.select(label("entity"), "name").iter_rows():
        source.add_synonym(term, alias)

    members = links.filter(relation=INSTANCE_OF).select(col("head").alias("entity"), col("tail").alias("class"))
    parents = links.filter(relation=SUBCLASS_OF).select(col("head").alias("class"), parent="tail")
    source.classes.add_frame(with_superclasses(members, parents).with_columns(label("class")))
    known = best["entity"].implode()
    items = links["tail"].filter(~links["tail"].is_in(known)).n_unique()
    properties = claims["relation"].filter(~claims["relation"].is_in(known) & (claims["relation"] != "description"))
    if items or len(properties):
        missing = f"{counted(items, 'item')} and {counted(properties.n_unique(), 'relation')}"
        source.note(file, f"{missing} keep their ids as names, since the dump does not label them")
