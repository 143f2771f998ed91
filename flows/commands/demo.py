"""A first run, on the bundled sample."""

import shlex
from pathlib import Path

from hyperqa.flows.commands.asking import load
from hyperqa.flows.commands.building import build
from hyperqa.flows.commands.definition import WarehouseFolder, command
from hyperqa.flows.commands.experiments import train
from hyperqa.flows.commands.looking import sql
from hyperqa.flows.steps import directly, steps_run_by
from hyperqa.flows.summaries import answers, building, scores
from hyperqa.flows.summaries.text import Summary, table
from hyperqa.tasks.options import SAMPLE
from hyperqa.warehouse import UserError, Warehouse

QUESTION = "In which country was the spouse of Pierre Curie born?"
# None of the sample's answered questions is worded like these, and its facts cannot answer the last.
UNTRAINED_QUESTIONS = (
    "Who was born in Warsaw?",
    "Which chemists were born in Paris?",
    "Who is the oldest physicist?",
    "einstein's birthplace",
    "Where did Marie Curie die?",
)
QUERY = """SELECT hops, array_to_string(nodes, ' > ') AS hyperedge
FROM hyperedges WHERE seed = 'Pierre Curie' AND kind = 'walk' AND hops = 3 ORDER BY nodes LIMIT 5"""


def _transcript(shown: Summary) -> str:
    folder = shlex.quote(shown["build"]["warehouse"])
    asked = [shown["ask"], *shown["untrained"]]
    return "\n\n".join(
        [
            building.build(shown["build"]),
            scores.scores(shown["train"]),
            *(f'$ hyperqa ask "{one["question"]}"\n{answers.answers(one)}' for one in asked),
            f'$ hyperqa sql "{QUERY}"\n{table(shown["sql"]["rows"])}',
            f'Try your own: hyperqa ask "Who is older, Alan Turing or Frida Kahlo?" --warehouse {folder}',
        ]
    )


@command(_transcript)
def demo(*, warehouse: WarehouseFolder = None) -> Summary:
    """Build the bundled sample, train on it, ask it a few questions and query the hyperedges."""
    store = Warehouse(warehouse)
    held = Path(store.manifest_or_new().build.get("options", {}).get("source", SAMPLE))
    if held.parts[-2:] != Path(SAMPLE).parts[-2:]:  # the sample of any installation
        raise UserError(
            f"{store.root} holds your own data, which the demo would replace. Pass --warehouse with a new folder."
        )
    with steps_run_by(directly):
        built = build(SAMPLE, warehouse=store.root)
        trained = train(warehouse=store.root)
    model = load(warehouse=store.root)
    return {
        "build": built,
        "train": trained,
        "ask": model.ask(QUESTION),
        "untrained": [model.ask(question) for question in UNTRAINED_QUESTIONS],
        "sql": {"query": QUERY, "rows": sql(QUERY, warehouse=store.root)},
    }
