"""RDF files as frames of statements. Oxigraph parses every syntax, and never fetches anything."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import IO, Any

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
_NAMES_SCHEMA_ORG = re.compile(rb'"@context"[\s:\[]*"https?://[w.]*schema')
_XML_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w-]+)["'][^>]*>""")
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
    terms = (
        text["line"].str.strip_suffix(" .").str.splitn(" ", 3).struct.rename_fields(["subject", "predicate", "term"])
    )
    parts = terms.struct.unnest().with_columns(literal=col("term").str.starts_with('"'))
    # Each costly step sees only the terms that need it; the others are null to it.
    is_marked = col("literal") & ~col("term").str.ends_with('"')
    parts = parts.with_columns(mark=pl.when(is_marked).then("term").str.split('"').list.last())
    parts = parts.with_columns(quoted=pl.when("literal").then(col("term").str.strip_suffix(col("mark").fill_null(""))))
    unescaped = pl.when(col("quoted").str.contains("\\", literal=True)).then("quoted").str.json_decode(pl.String)
    unquoted = col("quoted").str.strip_prefix('"').str.strip_suffix('"')
    return parts.select(
        _without_brackets(col("subject", "predicate")),
        object=pl.coalesce(unescaped, unquoted, _without_brackets(col("term"))),
        literal="literal",
        language=pl.when(col("mark").str.starts_with("@")).then(col("mark").str.strip_prefix("@")),
        datatype=pl.when(col("mark").str.starts_with("^^")).then(_without_brackets(col("mark").str.strip_prefix("^^"))),
        nested=col("term").str.starts_with("<<"),
    )


def _without_brackets(iris: pl.Expr) -> pl.Expr:
    return iris.str.strip_prefix("<").str.strip_suffix(">")


def _refusal(path: Path, syntax: str, error: SyntaxError) -> UserError:
    if "remote context" in error.msg:
        return UserError(f"{path} names a remote context, which is never fetched. Paste it into @context.")
    return UserError(f"{path} is not valid {syntax}. {error.msg}.")


def _batches(path: Path, file: IO[bytes], syntax: str, base: str, journal: Journal) -> Iterator[pl.DataFrame]:
    import pyoxigraph

    rdf_format = getattr(pyoxigraph.RdfFormat, syntax)
    parser = pyoxigraph.parse(file, rdf_format, base_iri=base)
    last_bad_line = None
    finished = False
    while not finished:
        quads: list[pyoxigraph.Quad] = []
        try:
            quads.extend(islice(parser, STATEMENTS_PER_BATCH))  # keeps those that came before an error
            finished = len(quads) < STATEMENTS_PER_BATCH
        except SyntaxError as error:
            if syntax not in _LINE_BY_LINE:
                raise _refusal(path, rdf_format.name, error) from error
            if error.lineno != last_bad_line:
                journal.reject(path.name, error.lineno, f"not an RDF statement: {error.msg.split(': ', 1)[-1]}")
            last_bad_line = error.lineno
        if quads:
            triples = [quad.triple for quad in quads] if rdf_format.supports_datasets else quads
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


@contextmanager
def _parser_input(path: Path, syntax: str, journal: Journal) -> Iterator[IO[bytes]]:
    """The parser takes only UTF-8, while older ontologies declare Latin-1."""
    start = first_bytes(path, SNIFFED_BYTES)
    declared = _XML_ENCODING.match(start) if syntax == "RDF_XML" else None
    if declared and declared[1].lower() not in (b"utf-8", b"utf8"):
        check_encoding(declared[1].decode())
        yield BytesIO(read_text(path, journal, declared[1].decode())[declared.end() :].encode())
    elif syntax == "JSON_LD" and _NAMES_SCHEMA_ORG.search(start):
        yield BytesIO(json.dumps(_with_local_contexts(read_json(path, journal))).encode())
    else:
        with opened(path) if syntax == "RDF_XML" else utf8_stream(path, journal) as file:
            yield file


def read_statements(path: Path, journal: Journal, base: str = "file:///", scope: str = "") -> pl.DataFrame:
    """(subject, predicate, object, literal, language, datatype), with the graphs of a data set joined."""
    syntax = _syntax(path)
    with _parser_input(path, syntax, journal) as file:
        batches = list(_batches(path, file, syntax, base, journal))
    statements = pl.concat(batches) if batches else _frame(b"<a:a> <a:a> <a:a> .\n").clear()
    if nested := statements["nested"].sum():
        journal.note(path.name, f"not read: {counted(int(nested), 'statement')} about other statements")
    statements = statements.filter(~col("nested")).drop("nested")
    has_blank_nodes = statements.select(pl.any_horizontal(col("subject", "object").str.starts_with("_:")).any()).item()
    return _with_steady_blank_nodes(statements, scope) if has_blank_nodes else statements
