"""No query writes, and no output replaces a file of the user's."""

import json

import polars as pl
import pytest

from helpers import FACTS, make_source, read_csv
from hyperqa.flows import api
from hyperqa.flows.cli import main


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    api.build(make_source(folder / "source"), warehouse=folder / "w")
    return folder / "w"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "query",
    [
        "WITH x AS (COPY (SELECT 1) TO '{warehouse}/manifest.json') SELECT * FROM x",
        "WITH x AS (COPY (SELECT 1) TO '{table}' (USE_TMP_FILE false)) SELECT * FROM x",
        "EXPLAIN ANALYZE WITH x AS (COPY (SELECT 1) TO '{warehouse}/x.csv') SELECT * FROM x",
        "SELECT 1) TO '{warehouse}/x.csv'; COPY (SELECT 1",
        "FROM enable_logging(storage = 'file', storage_path = '{warehouse}/log.csv')",
        "FROM json_execute_serialized_sql(json_serialize_sql($$WITH x AS (COPY facts TO '{table}') FROM x$$))",
        "EXPORT DATABASE '{warehouse}/x'",
    ],
)
@pytest.mark.parametrize("out", [None, "rows.csv"])
def test_a_query_cannot_write(built, tmp_path, query, out):
    before = contents(built)
    query = query.format(warehouse=built, table=next(built.glob("tables/facts-*")))
    with pytest.raises(api.UserError):
        api.sql(query, warehouse=built, **({"out": tmp_path / out} if out else {}))
    assert contents(built) == before and not contents(tmp_path)


def test_plans_comments_and_the_users_own_files_can_be_read(built, capsys):
    assert main(["--warehouse", str(built), "sql", "EXPLAIN FROM facts"]) == 0
    assert "parquet" in capsys.readouterr().out.lower()
    query = f"-- é;\nSELECT count(*) AS n FROM '{built.parent}/source/facts.csv' WHERE head <> ';'; -- all"
    assert main(["--json", "sql", query, "--warehouse", str(built)]) == 0
    assert json.loads(capsys.readouterr().out) == [{"n": len(FACTS)}]


@pytest.mark.parametrize(
    ("suffix", "read"), [("csv", pl.read_csv), ("jsonl", pl.read_ndjson), ("parquet", pl.read_parquet)]
)
def test_rows_go_to_a_file_which_a_later_query_may_replace(built, tmp_path, suffix, read):
    out = tmp_path / f"rows.{suffix}"
    api.sql("PIVOT facts ON relation USING count(*)", out=out, warehouse=built)
    api.gc(warehouse=built, now=True)
    written = api.sql("SELECT head, relation, tail FROM facts ORDER BY ALL", out=out, warehouse=built)
    assert written == {"out": str(out), "rows": len(FACTS)} and read(out).rows() == sorted(FACTS)


def test_an_exported_cell_is_never_a_formula(built, tmp_path):
    api.sql("""SELECT '=1+1' AS "a""b", '-5' AS c, -5 AS c""", out=tmp_path / "rows.csv", warehouse=built)
    assert read_csv(tmp_path / "rows.csv") == [['a"b', "c", "c_1"], ["'=1+1", "-5", "-5"]]


def test_only_an_untouched_output_is_replaced(built, tmp_path):
    edited = tmp_path / "edited.csv"
    api.sql("FROM facts", out=edited, warehouse=built)
    edited.write_text("my corrections")
    for own in (built.parent / "source/facts.csv", built / "manifest.json", edited):
        before = own.read_bytes()
        with pytest.raises(api.UserError, match="stays"):
            api.report(out=own, warehouse=built)
        with pytest.raises(api.UserError):
            api.sql("SELECT 1", out=own, warehouse=built)
        assert own.read_bytes() == before
    for _ in range(2):
        api.report(out=tmp_path / "report.html", warehouse=built)
