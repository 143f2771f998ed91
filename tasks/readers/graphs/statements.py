"""RDF files as frames of statements. Oxigraph parses every syntax, and never fetches anything."""

import json
import re
from collections.abc import Iterator
from io import BufferedIOBase, BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from hyperqa.tasks.readers.files import (
    check_encoding,
    first_bytes,
    opened,
    read_json,
    read_text,
    suffix_of,
    utf8_stream,
)
from hyperqa.tasks.readers.journal import Journal, counted
from hyperqa.warehouse import UserError

SYNTAXES = {
    **dict.fromkeys((".ttl", ".turtle", ".n3"), "TURTLE"),
    **dict.fromkeys((".rdf", ".owl", ".rdfs", ".xml"), "RDF_XML"),
    **dict.fromkeys((".jsonld", ".json"), "JSON_LD"),
    ".trig": "TRIG",
    ".nt": "N_TRIPLES",
    ".nq": "N_QUADS",
}
_LINE_BY_LINE = ("N_TRIPLES", "N_QUADS")  # where one bad statement spoils no other
STATEMENTS_PER_BATCH = 50_000
SNIFFED_BYTES = 2**16
_SCHEMA_ORG = re.compile(r"https?://(www\.)?schema\.org/?(docs/jsonldcontext\.json(ld)?)?")
_GENERATED_LABEL = r"^_:[0-9a-f]{20,32}$"
col = pl.col


def is_rdf(path: Path) -> bool:
    suffix = suffix_of(path)
    if suffix in (".json", ".xml"):
        start = first_bytes(path, SNIFFED_BYTES)
        return b'"@context"' in start or b'"@id"' in start or b"22-rdf-syntax-ns#" in start
    return suffix in SYNTAXES


def _syntax(path: Path) -> str:
    syntax = SYNTAXES[suffix_of(path)]
    is_xml = re.match(rb"\W*<(\?xml|!|[\w:]+\s)", first_bytes(path, SNIFFED_BYTES).replace(b"\0", b""))
    return "TURTLE" if syntax == "RDF_XML" and not is_xml else syntax  # .owl files come in either


def _with_local_contexts(value: Any, key: str = "") -> Any:
    """Most JSON-LD on the web names schema.org's context, which in the main just sets the vocabulary."""
    if isinstance(value, dict):
        return {name: _with_local_contexts(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_local_contexts(item, key) for item in value]
    if key == "@context" and isinstance(value, str) and _SCHEMA_ORG.fullmatch(value):
        return {"@vocab": "https://schema.org/", "schema": "https://schema.org/", "id": "@id", "type": "@type"}
    return value


def _frame(lines: bytes) -> pl.DataFrame:
    """Split statements as Oxigraph writes them: one a line, with single spaces and the escapes of JSON."""
    text = pl.read_csv(lines, has_header=False, separator="\0", quote_char=None, schema={"line": pl.String})
    parts = text.select(col("line").str.splitn(" ", 3).struct.rename_fields(["subject", "predicate", "rest"])).unnest(
        "line"
    )
    rest = col("rest").str.strip_suffix(" .")
    parts = parts.with_columns(literal=rest.str.starts_with('"'), rest=rest)
    ending = col("rest").str.reverse().str.splitn('"', 2).struct[0].str.reverse()  # after a literal's closing quote
    parts = parts.with_columns(ending=pl.when("literal").then(ending))
    quoted = col("rest").str.head(col("rest").str.len_chars().cast(pl.Int64) - col("ending").str.len_chars())
    return parts.select(
        col("subject", "predicate").str.strip_chars("<>"),
        object=pl.when("literal")
        .then(pl.when("literal").then(quoted).str.json_decode(pl.String))
        .otherwise(col("rest").str.strip_chars("<>")),
        literal="literal",
        language=pl.when(col("ending").str.starts_with("@")).then(col("ending").str.slice(1)),
        datatype=pl.when(col("ending").str.starts_with("^")).then(col("ending").str.strip_chars("^<>")),
        nested=col("rest").str.starts_with("<<"),
    )


def _batches(path: Path, file: BufferedIOBase, syntax: str, base: str, journal: Journal) -> Iterator[pl.DataFrame]:
    import pyoxigraph

    parser = pyoxigraph.parse(file, getattr(pyoxigraph.RdfFormat, syntax), base_iri=base)
    last_bad_line = None
    finished = False
    while not finished:
        quads: list[pyoxigraph.Quad] = []
        try:
            quads.extend(islice(parser, STATEMENTS_PER_BATCH))
            finished = len(quads) < STATEMENTS_PER_BATCH
        except SyntaxError as error:
            if "remote context" in error.msg:
                raise UserError(
                    f"{path} names a remote context, which is never fetched. Paste it into @context."
                ) from error
            if syntax not in _LINE_BY_LINE:
                raise UserError(
                    f"{path} is not valid {getattr(pyoxigraph.RdfFormat, syntax).name}. {error.msg}."
                ) from error
            if error.lineno != last_bad_line:
                journal.reject(path.name, error.lineno, f"not an RDF statement: {error.msg.split(': ', 1)[-1]}")
            last_bad_line = error.lineno
        if quads:
            triples = quads if syntax in ("TURTLE", "N_TRIPLES", "RDF_XML") else [quad.triple for quad in quads]
            yield _frame(pyoxigraph.serialize(triples, format=pyoxigraph.RdfFormat.N_TRIPLES) or b"")


def _with_steady_blank_nodes(statements: pl.DataFrame, scope: str) -> pl.DataFrame:
    """The parser labels an anonymous node at random, and a label means nothing outside its file."""
    nodes = statements.select(pl.concat_list("subject", pl.when(~col("literal")).then("object")).explode()).to_series()
    blank = nodes.filter(nodes.str.starts_with("_:")).unique(maintain_order=True)
    numbered = pl.format("_:anonymous{}", pl.int_range(1, pl.len() + 1))
    steady = pl.when(col("subject").str.contains(_GENERATED_LABEL)).then(numbered).otherwise("subject") + scope
    labels = blank.to_frame().select(steady).to_series()
    return statements.with_columns(
        col("subject").replace(blank, labels),
        object=pl.when("literal").then("object").otherwise(col("object").replace(blank, labels)),
    )


def read_statements(path: Path, journal: Journal, base: str = "file:///", scope: str = "") -> pl.DataFrame:
    """(subject, predicate, object, literal, language, datatype), with the graphs of a data set joined."""
    syntax = _syntax(path)
    with opened(path) if syntax == "RDF_XML" else utf8_stream(path, journal) as file:
        if syntax == "JSON_LD" and re.search(
            rb'"@context"[\s:\[]*"https?://[w.]*schema', first_bytes(path, SNIFFED_BYTES)
        ):
            file = BytesIO(json.dumps(_with_local_contexts(read_json(path, journal))).encode())
        elif syntax == "RDF_XML":
            file = _as_utf8_xml(path, file, journal)
        batches = list(_batches(path, file, syntax, base, journal))
    statements = pl.concat(batches) if batches else _frame(b"<a:a> <a:a> <a:a> .\n").clear()
    if nested := statements["nested"].sum():
        journal.note(path.name, f"not read: {counted(int(nested), 'statement')} about other statements")
    statements = statements.filter(~col("nested")).drop("nested")
    has_blank_nodes = statements.select(pl.any_horizontal(col("subject", "object").str.starts_with("_:")).any()).item()
    return _with_steady_blank_nodes(statements, scope) if has_blank_nodes else statements


def _as_utf8_xml(path: Path, file: BufferedIOBase, journal: Journal) -> BufferedIOBase:
    """The parser takes only UTF-8, and older ontologies declare Latin-1."""
    declared = re.match(rb"""<\?xml[^>]*encoding=["']([\w-]+)["'][^>]*>""", first_bytes(path, SNIFFED_BYTES))
    if not declared or declared[1].lower() in (b"utf-8", b"utf8"):
        return file
    check_encoding(encoding := declared[1].decode())
    return BytesIO(read_text(path, journal, encoding)[declared.end() :].encode())
