"""Tables with one fact a row."""

import re
from collections import Counter

import polars as pl

from hyperqa.tasks.readers.formats.cells import ITEM, without_items
from hyperqa.tasks.readers.formats.grid import Cells, Grid, Table
from hyperqa.tasks.readers.headers import (
    HEADER_WITHIN,
    Parts,
    describe_parts,
    given_header,
    matching_row,
    missing_header,
    shaped_table,
    table_under,
)
from hyperqa.tasks.readers.journal import listed
from hyperqa.tasks.readers.lists import STORED, describe_separator, list_separator, split_cells
from hyperqa.tasks.readers.settings import quoted, undecided
from hyperqa.tasks.readers.source import TRIPLE, Source
from hyperqa.tasks.readers.wording import plain_words

# Headers come in pairs, surest first: beside `entity` and `value`, a `source` or a `from` is something else.
_ENDS = (
    *(("head", "tail"), ("subject", "object"), ("subj", "obj"), ("head entity", "tail entity"), ("node1", "node2")),
    *(("entity1", "entity2"), ("entity 1", "entity 2"), ("e1", "e2"), ("start id", "end id"), ("head id", "tail id")),
    *(("subject id", "object id"), ("source id", "target id"), ("from id", "to id"), ("entity", "value")),
    *(("subject", "value"), ("source", "target"), ("src", "dst"), ("src", "dest"), ("src", "tgt")),
    *(("source", "destination"), ("from", "to"), ("start", "end"), ("s", "o"), ("h", "t")),
)
_HEADS = tuple(dict.fromkeys(head for head, _ in _ENDS))
_TAILS = tuple(dict.fromkeys(tail for _, tail in _ENDS))
_SURE_RELATIONS = ("relation", "predicate", "pred", "relationship", "relation type", "relationship type", "edge type")
_RELATIONS = (*_SURE_RELATIONS, "property", "attribute", "rel", "edge", "type", "label", "p", "r")
_KNOWN = {*_HEADS, *_RELATIONS, *_TAILS}
_EDGE_LISTS = ("edge", "edges", "link", "links", "relationships", "rels", "triples", "facts")
_ROW_HEADERS = ("name", "id", "title")
_NUMBER = re.compile(r"[-+$€£]?\d[\d.,/: -]*%?")
MAX_EXTRA_COLUMNS = 3  # beyond these, a table that is not named for facts is about its rows
MIN_TELLING_ROWS = 5
NEARLY_ALL = 0.9
UNNAMED_RELATION = "linked to"
col = pl.col


def match_parts(header: Cells) -> Parts:
    spelt = {plain_words(cell): cell for cell in header if cell}
    mixed = ((head, tail) for head in _HEADS for tail in _TAILS)
    ends = next((pair for pair in (*_ENDS, *mixed) if pair[0] in spelt and pair[1] in spelt), None)
    relation = next((name for name in _RELATIONS if name in spelt), None)
    return {"head": spelt[ends[0]], "relation": spelt[relation], "tail": spelt[ends[1]]} if ends and relation else {}


def _match_ends(header: Cells) -> Parts:
    """An edge list may name no relation."""
    parts = match_parts([*header, "r"])
    ends = {part: column for part, column in parts.items() if part != "relation"}
    return ends if tuple(map(plain_words, ends.values())) in _ENDS else {}


def header_fit(rows: list[Cells]) -> int:
    return int(matching_row(rows, match_parts) is not None)


def fit(rows: list[Cells]) -> int:
    """A header of facts suits best, and three columns next."""
    is_three_wide = 2 * sum(len(cells) == len(TRIPLE) for cells in rows) > len(rows)
    return max(2 * header_fit(rows), is_three_wide)


def _header_place(rows: list[Cells]) -> int | None:
    place = matching_row(rows, match_parts)
    # In a file without a header, a later fact may read like one.
    if place and all(len(cells) == len(rows[place]) == len(TRIPLE) for cells in rows[:place]):
        return None
    return place


def _usual_width(rows: list[Cells]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def _three_wide(rows: list[Cells]) -> list[Cells]:
    return [cells for cells in rows if len(cells) == len(TRIPLE)] if _usual_width(rows) <= len(TRIPLE) else []


def _first_row_is_a_header(rows: list[Cells]) -> bool:
    """Of three columns whose headers, if they are headers, are none that we know."""
    first, *rest = rows
    if not rest or any(cell == below for cells in rest for cell, below in zip(first, cells, strict=True)):
        return False
    if plain_words(first[0]) in _ROW_HEADERS:
        return True
    heads, middles, tails = zip(*rest, strict=True)
    is_above_numbers = [
        not _NUMBER.fullmatch(cell)
        and sum(bool(_NUMBER.fullmatch(below)) for below in column) >= NEARLY_ALL * len(rest)
        for cell, column in zip(first, (heads, middles, tails), strict=True)
    ]
    is_one_row_a_thing = len(set(heads)) == len(rest)
    # Relations are never numbers, seldom open with a capital, and one file spells them all alike.
    has_names_in_middle = is_one_row_a_thing and all(cell[:1].isupper() and not cell.isupper() for cell in middles)
    if is_above_numbers[1] or (has_names_in_middle and first[1].islower() and len(rest) > 1):
        return True
    if len(rest) < MIN_TELLING_ROWS:
        return any(is_above_numbers) and has_names_in_middle and len(rest) > 1
    return any(is_above_numbers) or (has_names_in_middle and len(set(middles)) == len(rest))


def holds_triples(grid: Grid, *, named_so: bool) -> bool:
    """Whether a row is one fact. In a file named for facts it is, unless the rows are plainly things."""
    if grid.settings.columns:
        return True
    header = given_header(grid)
    rows = [header] if header else grid.sample()
    is_edge_list = plain_words(grid.name).split()[-1] in _EDGE_LISTS
    if (place := _header_place(rows)) is not None:
        relation = plain_words(match_parts(rows[place])["relation"])
        is_narrow = len(rows[place]) <= len(TRIPLE) + MAX_EXTRA_COLUMNS
        has_row_key = any(plain_words(cell) in _ROW_HEADERS for cell in rows[place])
        return named_so or is_edge_list or (is_narrow and (relation in _SURE_RELATIONS or not has_row_key))
    if (named_so or is_edge_list) and matching_row(rows, _match_ends) is not None:
        return True
    triples = [] if header else _three_wide(rows)
    if not triples:
        return named_so and not any(plain_words(cell) in _ROW_HEADERS for cell in max(rows[:HEADER_WITHIN], key=len))
    if _first_row_is_a_header(triples):
        heads = [cells[0] for cells in triples]
        if named_so and len(set(heads)) < len(heads):
            parts = ", ".join(f"{part} = {quoted(cell)}" for part, cell in zip(TRIPLE, triples[0], strict=True))
            problem = f"{grid.label}: each row could be one fact, or one thing with three columns."
            raise undecided(problem, grid.name, f"columns = {{ {parts} }}", 'as = "table"')
        return False
    relations = [cells[1] for cells in triples]
    return named_so or (relations[0] in relations[1:] and not _NUMBER.fullmatch(relations[0]))


def _table_of_triples(grid: Grid, source: Source) -> tuple[Table, Parts]:
    header = given_header(grid)
    rows = [header] if header else grid.sample()
    has_header = grid.settings.columns or _header_place(rows) is not None
    if found := shaped_table(grid, match_parts, source) if has_header else None:
        return found
    half_named = sum(plain_words(cell) in _KNOWN for cell in rows[0]) >= 2
    if not header and not half_named and not grid.settings.columns and _usual_width(rows) <= len(TRIPLE):
        source.note(grid.label, "no header: the columns are head, relation and tail")
        grid.delimited = True
        return table_under(grid, list(TRIPLE), 0, source), dict(zip(TRIPLE, TRIPLE, strict=True))
    if found := shaped_table(grid, _match_ends, source):
        return found
    raise missing_header(grid, TRIPLE)


def _relation_column(table: Table, parts: Parts) -> str | None:
    """Gephi's `Type` says whether an edge is directed, and its `Label` holds the relation."""
    column = parts.get("relation")
    if not column or not table.columns[column].head(1).str.contains("(?i)^(un)?directed$").any():
        return column
    return next((name for name, cells in table.columns.items() if plain_words(name) == "label" and cells.count()), None)


def split_tails(facts: pl.DataFrame, file: str, source: Source, separators: str) -> pl.DataFrame:
    """One fact for each item of a tail that is a list. Only items that also stand alone show it to be one."""
    chosen = source.settings.lists
    text = facts.filter(col("literal")) if "literal" in facts else facts
    suspects = text["relation"].filter(text["tail"].str.contains_any(list(separators))).drop_nulls().unique()
    suspects = pl.concat([suspects, pl.Series(list(chosen), dtype=pl.String)])
    if suspects.is_empty():
        return facts
    is_suspect = col("relation").is_in(suspects.implode()) & (col("literal") if "literal" in facts else True)
    parts = [facts.filter(~is_suspect.fill_null(False))]
    for (relation,), group in sorted(facts.filter(is_suspect).partition_by("relation", as_dict=True).items()):
        found = list_separator(group["tail"], plain_words(relation), signs_suffice=False)
        separator = chosen.get(relation, found if found and (found == STORED or found in separators) else "")
        if separator:
            source.note(file, f"{relation}: {describe_separator(separator)}")
            group = group.with_columns(tail=split_cells(group["tail"], separator)).explode("tail")
        elif "literal" not in facts and relation not in chosen:
            source.note(file, f"{relation}: tails with a | are kept whole; `lists` in hyperqa.toml splits them")
        parts.append(group)
    return pl.concat(parts)


def add_edges(file: str, facts: pl.DataFrame, extras: dict[str, pl.Series], source: Source) -> None:
    """Add (line, head, relation, tail) rows. Each keeps its extra columns, and a number takes its unit."""
    facts = facts.with_columns(without_items(cells).alias(f"extra {name}") for name, cells in extras.items())
    if unit := next((name for name in extras if plain_words(name) in ("unit", "units", "uom", "currency")), None):
        measured = pl.concat_str(
            "tail", pl.nth(facts.get_column_index(f"extra {unit}")), separator=" ", ignore_nulls=True
        )
        facts = facts.with_columns(
            tail=pl.when(col("tail").str.contains(r"^[-+]?[\d.,]+$")).then(measured).otherwise("tail")
        )
    facts = source.add_facts(file, split_tails(facts, file, source, "|" + ITEM))
    for name in extras:
        qualified = facts.select(*TRIPLE, qualifier=pl.lit(plain_words(name)), value=facts[f"extra {name}"])
        source.qualifiers.add_frame(qualified.drop_nulls("value"))
    if extras:
        source.note(file, f"kept with each fact, in the qualifiers view: {listed(extras)}")


def read_triples(grid: Grid, source: Source) -> None:
    table, parts = _table_of_triples(grid, source)
    ends = {"head": without_items(table.columns[parts["head"]]), "tail": table.columns[parts["tail"]]}
    facts = pl.DataFrame({"line": table.lines, **ends})
    parts = {**parts, "relation": _relation_column(table, parts) or ""}
    if parts["relation"]:
        facts = facts.with_columns(relation=without_items(table.columns[parts["relation"]]))
        source.note(table.label, f"read as facts: {describe_parts({part: parts[part] for part in TRIPLE})}")
    else:
        relation = " ".join(word for word in plain_words(table.name).split() if word not in _EDGE_LISTS)
        facts = facts.with_columns(relation=pl.lit(relation or UNNAMED_RELATION))
        described = describe_parts({end: parts[end] for end in ends})
        source.note(table.label, f"read as facts: {described}; every relation is {relation or UNNAMED_RELATION!r}")
    left_out = (*parts.values(), *table.settings.skip)
    extras = {name: cells for name, cells in table.columns.items() if name not in left_out and cells.count()}
    add_edges(table.label, facts, extras, source)
