"""Looking at what a warehouse holds."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

from hyperqa.flows.commands.definition import PathLike, WarehouseFolder, command, current_warehouse
from hyperqa.flows.summaries import upkeep
from hyperqa.flows.summaries.text import Summary
from hyperqa.tasks.options import Option, absolute
from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.query import export, select


def _queryable(store: Warehouse) -> AbstractContextManager[Warehouse]:
    """An old warehouse that is read-only could not be migrated in place."""
    if store.manifest().tables["values"]:
        return nullcontext(store)
    from hyperqa.tasks.graph.migration import with_schema

    return with_schema(store)


@command(upkeep.queried)
def sql(
    query: Annotated[str, Option("in DuckDB's dialect")],
    *,
    out: Annotated[PathLike | None, Option("write the rows to a .csv, .tsv, .jsonl or .parquet file", "FILE")] = None,
    warehouse: WarehouseFolder = None,
) -> Any:
    """Run one query that only reads. The result is its rows or, with `out`, the file's path and their number."""
    with _queryable(current_warehouse(warehouse)) as store:
        if out:
            return {"out": absolute(out), "rows": export(store, query, Path(out))}
        return select(store, query)


@command(upkeep.report)
def report(
    *,
    out: Annotated[PathLike, Option("the page to write", "FILE")] = "hyperqa-report.html",
    runs: Annotated[
        list[str] | None, Option("whose answers to list (default: the latest three)", "ID", flag="--run")
    ] = None,
    warehouse: WarehouseFolder = None,
) -> Summary:
    """Write one self-contained HTML page of the runs, their answers and the photos."""
    from hyperqa.tasks.report.overview import write_report

    return write_report(Warehouse(warehouse), Path(out), runs)
