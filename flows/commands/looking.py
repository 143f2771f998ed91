"""Looking at what a warehouse holds."""

from pathlib import Path
from typing import Annotated

from hyperqa.flows.commands.definition import PathLike, WarehouseFolder, command
from hyperqa.flows.summaries import upkeep
from hyperqa.flows.summaries.text import Summary, table
from hyperqa.tasks.options import Option
from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.query import select


@command(table)
def sql(query: Annotated[str, Option("in DuckDB's dialect")], *, warehouse: WarehouseFolder = None) -> list[Summary]:
    """Run one query that only reads."""
    return select(Warehouse(warehouse), query)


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
    from hyperqa.tasks.report.page import write_report

    return write_report(Warehouse(warehouse), Path(out), runs)
