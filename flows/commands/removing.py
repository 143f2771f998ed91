"""Removing things from a warehouse."""

from dataclasses import asdict
from typing import Annotated

from hyperqa.flows.commands.definition import WarehouseFolder, command, current_warehouse
from hyperqa.flows.summaries import upkeep
from hyperqa.flows.summaries.text import Summary
from hyperqa.tasks.options import Option
from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.cleanup import collect_garbage


@command(upkeep.collected)
def gc(
    *,
    now: Annotated[bool, Option("also remove files that a reader may still hold")] = False,
    warehouse: WarehouseFolder = None,
) -> Summary:
    """Remove files that no commit needs."""
    return asdict(collect_garbage(Warehouse(warehouse), now=now))


@command(upkeep.runs)
def runs(
    *,
    remove: Annotated[
        str | list[str] | None, Option("remove this run, with its scores and answers; the id's end is enough", "ID")
    ] = None,
    warehouse: WarehouseFolder = None,
) -> Summary:
    """List the trained runs, or remove some."""
    from hyperqa.tasks.experiments.listing import list_runs, remove_runs

    store = Warehouse(warehouse)
    removed = remove_runs(store, [remove] if isinstance(remove, str) else remove) if remove else []
    return {"runs": list_runs(store), "removed": removed}


@command(upkeep.forgotten)
def forget(
    entity: Annotated[str, Option("an id or a name")],
    *,
    undo: Annotated[bool, Option("let the next build read them from the source again")] = False,
    warehouse: WarehouseFolder = None,
) -> Summary:
    """Remove a person from all that the warehouse keeps, and from later builds. Files elsewhere are only named."""
    from hyperqa.tasks.building.forgetting import erasing

    store = current_warehouse(warehouse)
    if undo:
        erasing.allow_again(store, entity)
        return {"entity": entity, "allowed_again": True}
    return erasing.forget(store, entity)
