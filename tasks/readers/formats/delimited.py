"""Delimited text. Polars parses a file with one well-quoted row a line; the csv module takes any other, row by row."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, pairwise, zip_longest
from pathlib import Path

import polars as pl

from hyperqa.tasks.readers.files import UNDECODED, UNDECODED_REASON, read_text, stem_of, suffix_of
from hyperqa.tasks.readers.formats.cells import clean_column
from hyperqa.tasks.readers.formats.grid import SAMPLE_ROWS, Cells, Grid, trimmed
from hyperqa.tasks.readers.journal import Journal
from hyperqa.tasks.readers.settings import TableSettings

SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "pipe"}  # least likely to be text first
SAMPLE_CHARACTERS = 2**20
ROWS_PER_BATCH = 100_000
STEADY_SHARE = 0.6
MAX_COLUMNS = 20_000
_EXCEL_HINT = re.compile(r'"?sep=([\t -~])"?[,;\t]*(?=\n)', re.I)

Fit = Callable[[list[Cells]], int]  # how well some first rows suit what the caller expects


def _swallows_rows(spanned: list[str], separator: str, cells: Cells) -> bool:
    """Two stray quotes enclose whole rows. A cell's own lines are prose, where no word directly follows a comma."""
    if not any("\n" in cell and separator in cell for cell in cells):
        return False
    width = len(cells)
    between_fields = re.compile(re.escape(separator) + ("(?! |$)" if separator in ",;" else ""))
    counts = {len(between_fields.findall(line)) for line in spanned if line}
    return width > 1 and counts == {width - 1}


def split_rows(text: str, separator: str) -> Iterator[tuple[int, Cells]]:
    """Follow quotes where they are well formed, and keep them as text where they are not."""
    mark = re.escape(separator)
    escape = "\\" if re.search(rf'\\"[^"\n{mark}]|\\""(?:{mark}|$)(?<!"""{mark})', text, re.M) else None
    padding = re.compile(rf'(?<=") +(?={mark}|$)')
    opening = re.compile(rf'(?:^|{mark}) *"')
    lines = text.split("\n")
    index = 0
    while index < len(lines):
        cells = lines[index].split(separator)
        used = 1
        if '"' in lines[index] and opening.search(lines[index]):
            # Spaces after a quote are taken for padding only where the row does not parse with them.
            for tidy in (str, partial(padding.sub, "")):
                rest = (tidy(lines[later]) + "\n" for later in range(index, len(lines)))
                reader = csv.reader(rest, delimiter=separator, escapechar=escape, strict=True, skipinitialspace=True)
                try:
                    unquoted = next(reader)
                except csv.Error:
                    continue
                if not _swallows_rows(lines[index : index + reader.line_num], separator, unquoted):
                    cells = unquoted
                    used = reader.line_num
                break
        if any(cells):
            yield index + 1, cells
        index += used


def _sample(text: str, separator: str) -> list[Cells]:
    return [cells for _, cells in islice(split_rows(text[:SAMPLE_CHARACTERS], separator), SAMPLE_ROWS)]


def _separator(text: str, usual: str, fit: Fit) -> str:
    """The one that gives the expected header, else rows of one width from the earliest line on."""

    def merit(separator: str) -> tuple[float, ...]:
        rows = _sample(text, separator)
        widths = [len(cells) for cells in rows]
        counts = Counter(width for width in widths if width > 1)
        width = max(counts, key=counts.__getitem__, default=0)
        count = counts[width]
        expected = fit([trimmed(cells) for cells in rows])
        if not count or count < STEADY_SHARE * (len(rows) - widths.index(width)):
            return expected, False, separator == usual
        pairs = [pair for cells in rows for pair in pairwise(cells)]
        in_prose = sum(right.startswith(" ") and not left.endswith(" ") for left, right in pairs)
        return expected, True, count >= STEADY_SHARE * len(rows), -widths.index(width), 2 * in_prose < len(pairs), count

    return max(SEPARATORS, key=merit)


def _is_regular(text: str, separator: str) -> bool:
    """Whether each quote opens or closes a cell, or is doubled inside one, and no cell spans lines."""
    if '"' not in text:
        return True
    mark = f"\\x{ord(separator):02x}"
    cell = rf'(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)'
    return '\\"' not in text and pl.Series([text]).str.contains(rf"^{cell}(?:[\n{mark}]{cell})*$").item()


def _parse_regular(text: str, separator: str) -> pl.DataFrame | None:
    width = max(map(len, _sample(text, separator)), default=1)
    schema = {str(place): pl.String for place in range(width)}
    try:
        frame = pl.read_csv(
            text.encode(), has_header=False, separator=separator, schema=schema, missing_columns="insert"
        )
    except pl.exceptions.PolarsError:  # a later row is wider than the first ones
        return None
    return frame.with_row_index("line", offset=1)


def _parse_irregular(text: str, separator: str) -> pl.DataFrame:
    rows = split_rows(text, separator)
    batches = [pl.DataFrame(schema={"line": pl.Int64})]
    while batch := list(islice(rows, ROWS_PER_BATCH)):
        columns = zip_longest(*(cells for _, cells in batch))
        named = {
            str(place): pl.Series(cells, dtype=pl.String) for place, cells in enumerate(islice(columns, MAX_COLUMNS))
        }
        batches.append(pl.DataFrame({"line": [line for line, _ in batch], **named}))
    return pl.concat(batches, how="diagonal")


def read_delimited(path: Path, settings: TableSettings, fit: Fit, journal: Journal) -> Grid:
    text = read_text(path, journal, settings.encoding)
    separator = settings.separator
    if hint := _EXCEL_HINT.match(text):
        separator = separator or hint[1]
        text = text[hint.end() :]
    separator = separator or _separator(text, {".csv": ",", ".psv": "|"}.get(suffix_of(path), "\t"), fit)
    journal.note(path.name, f"separator: {SEPARATORS.get(separator, repr(separator))}")

    frame = _parse_regular(text, separator) if _is_regular(text, separator) else None
    frame = _parse_irregular(text, separator) if frame is None else frame
    if UNDECODED in text:
        spoilt = frame.select(
            pl.any_horizontal(pl.exclude("line").str.contains(UNDECODED).fill_null(False))
        ).to_series()
        journal.reject_lines(path.name, frame["line"].filter(spoilt), UNDECODED_REASON)
        frame = frame.filter(~spoilt)
    columns = [clean_column(cells) for cells in frame.drop("line")]
    return Grid(path.name, stem_of(path), frame["line"].cast(pl.Int64), columns, delimited=True).without_blank_rows()
