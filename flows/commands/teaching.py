"""Teaching answers, and the app to ask and teach in."""

import os
from typing import Annotated

from hyperqa.flows.commands.definition import Run, WarehouseFolder, command, current_warehouse
from hyperqa.flows.summaries.text import Summary, table
from hyperqa.tasks.options import Option
from hyperqa.warehouse import UserError


def _show(result: Summary | list[Summary]) -> str:
    if isinstance(result, list):
        return table(result) if result else "No answer has been taught."
    number = result["teaching"]
    if result["undone"]:
        return f"Undid teaching {number}. A run that learned from it still has: `hyperqa train` makes one that has not."
    lines = [f"Taught: {', '.join(result['answers'])}. `hyperqa train` learns from it for questions like this one."]
    if result["not_in_data"]:
        lines.append(f"The data has nothing called {', '.join(result['not_in_data'])}, so that cannot be learned.")
    return "\n".join([*lines, f"To take it back: hyperqa teach --undo {number}"])


@command(_show)
def teach(
    question: Annotated[str | None, Option("as it is asked")] = None,
    answers: Annotated[str | list[str] | None, Option("every right answer", "ANSWER...")] = None,
    *,
    image: Annotated[str | None, Option("the photo of the warehouse that it is about", "NAME")] = None,
    undo: Annotated[int | None, Option("take back an earlier teaching", "N")] = None,
    warehouse: WarehouseFolder = None,
) -> Summary | list[Summary]:
    """Give a question's right answer. It holds at once, and the next `train` learns from it. Alone, list them."""
    from hyperqa.tasks.asking import teaching

    store = current_warehouse(warehouse)
    if question is None and not answers and image is None:
        if undo is None:
            return teaching.list_teachings(store)
        return teaching.undo_teaching(store, undo) | {"undone": True}
    if question is None or not answers or undo is not None:
        raise UserError("Give a question and its answers, or --undo alone.")
    listed = [answers] if isinstance(answers, str) else answers
    return teaching.teach(store, question, listed, image) | {"undone": False}


@command(show=None)
def app(
    *,
    port: Annotated[int, Option("0 takes any free one", "N", between=(0, 65535))] = 8000,
    host: Annotated[str, Option("the address to listen on; any but loopback needs a token", "ADDRESS")] = "127.0.0.1",
    token: Annotated[str | None, Option("a secret that each call must give (default: $HYPERQA_TOKEN)", "TEXT")] = None,
    run: Run = None,
    warehouse: WarehouseFolder = None,
) -> None:
    """Serve a page to ask and teach in, and a JSON API, until interrupted."""
    from hyperqa.flows.app.server import serve

    token = token or os.environ.get("HYPERQA_TOKEN") or None
    serve(current_warehouse(warehouse), str(run) if run else None, host, port, token)
