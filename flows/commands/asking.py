"""Answering new questions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from hyperqa.flows.commands.definition import PathLike, Run, WarehouseFolder, command
from hyperqa.flows.summaries import answers
from hyperqa.flows.summaries.text import Summary
from hyperqa.tasks.options import Option
from hyperqa.warehouse import Warehouse

if TYPE_CHECKING:
    from hyperqa.tasks.asking.answering import Answerer


def load(*, run: Run = None, warehouse: WarehouseFolder = None) -> "Answerer":
    """Load a model once, to `ask` it many questions."""
    from hyperqa.tasks.asking.answering import Answerer

    return Answerer(Warehouse(warehouse), str(run) if run else None)


@command(answers.answers)
def ask(
    question: Annotated[str, Option("square brackets around a name make it the link")],
    *,
    image: Annotated[PathLike | None, Option("a photo, or the name of one in the warehouse", "FILE")] = None,
    entities: Annotated[
        list[str] | None, Option("the topic, or each person from left to right", "NAME", flag="--entity")
    ] = None,
    choices: Annotated[list[str] | None, Option("answer with one of these", "ANSWER", flag="--choice")] = None,
    card: Annotated[PathLike | None, Option("also write the answer as an HTML page", "FILE")] = None,
    run: Run = None,
    warehouse: WarehouseFolder = None,
) -> Summary:
    """Answer one question, with evidence."""
    return load(run=run, warehouse=warehouse).ask(question, image, entities, choices, Path(card) if card else None)


@command(answers.predictions)
def predict(
    questions_file: Annotated[PathLike, Option("a table with a `question` column, or one question a line")],
    *,
    out: Annotated[
        PathLike | None, Option("also write the answers to a .csv, .tsv, .jsonl or .parquet file", "FILE")
    ] = None,
    run: Run = None,
    warehouse: WarehouseFolder = None,
) -> Summary:
    """Answer a file of questions into the `predictions` table."""
    return load(run=run, warehouse=warehouse).predict(Path(questions_file), Path(out) if out else None)
