"""Naming the faces in a warehouse's photos."""

from typing import Annotated

from hyperqa.flows.commands.building import build_in_steps, build_options
from hyperqa.flows.commands.definition import WarehouseFolder, command, current_warehouse
from hyperqa.flows.summaries.text import Summary, table
from hyperqa.tasks.options import Option
from hyperqa.warehouse import UserError


def _show(result: Summary | list[Summary]) -> str:
    if isinstance(result, list):
        return table(result) if result else "No face has been named."
    number = result["naming"]
    if result["undone"]:
        return f"Undid naming {number}."
    faces = f"{result['faces']:,} {'face' if result['faces'] == 1 else 'faces'}"
    done = f"Named {faces} {result['name']}" if result["entity"] else f"Unnamed {faces}"
    new = ", who is a new entity" if result["new_entity"] else ""
    return f"{done}{new}. To take it back: hyperqa name --undo {number}"


@command(_show)
def name(
    entity: Annotated[str | None, Option("an entity's id or name, or a new name")] = None,
    *,
    group: Annotated[int | None, Option("a group of unknown faces, from the view `faces`", "N")] = None,
    image: Annotated[str | None, Option("a photo of the warehouse", "NAME")] = None,
    face: Annotated[int | None, Option("one of its faces, counted from 1 on the left", "N")] = None,
    unname: Annotated[bool, Option("take that face's name away")] = False,
    undo: Annotated[int | None, Option("take back an earlier naming", "N")] = None,
    warehouse: WarehouseFolder = None,
) -> Summary | list[Summary]:
    """Name a group of faces, or correct one face. With no arguments, list the namings so far."""
    from hyperqa.tasks.building import naming

    store = current_warehouse(warehouse)
    chooses_faces = any(choice is not None for choice in (group, image, face))
    actions = sum((entity is not None, unname, undo is not None))
    if not (actions or chooses_faces):
        return naming.list_namings(store)
    if actions != 1 or (undo is not None and chooses_faces):
        raise UserError("Give one of: a name with --group or --image; --unname with --image; --undo alone.")
    if undo is None:
        result = naming.name_faces(store, entity, group=group, image=image, face=face)
    else:
        result = naming.undo_naming(store, undo)
    try:
        build_in_steps(store, build_options(store, None))
    except UserError as error:
        raise UserError(f"The change is saved, and the next build applies it. This build failed: {error}") from error
    return result | {"undone": undo is not None}
