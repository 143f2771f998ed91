"""A first run, on the bundled sample."""

import shlex
from pathlib import Path

from hyperqa.flows.commands.asking import ask
from hyperqa.flows.commands.building import build
from hyperqa.flows.commands.definition import WarehouseFolder, command
from hyperqa.flows.commands.experiments import train
from hyperqa.flows.commands.looking import sql
from hyperqa.flows.steps import directly, steps_run_by
from hyperqa.flows.summaries import answers, building, scores
from hyperqa.flows.summaries.text import Summary, table
from hyperqa.tasks.options import SAMPLE
from hyperqa.warehouse import UserError, Warehouse

EPOCHS = 12
QUESTION = "In which country was the spouse of Pierre Curie born?"
QUERY = """SELECT hops, array_to_string(nodes, ' > ') AS hyperedge
FROM hyperedges WHERE seed = 'Pierre Curie' AND kind = 'walk' AND hops = 3 ORDER BY nodes LIMIT 5"""


def _transcript(shown: Summary) -> str:
    folder = shlex.quote(shown["build"]["warehouse"])
    return "\n\n".join(
        [
            building.build(shown["build"]),
            scores.scores(shown["train"]),
            f'$ hyperqa ask "{QUESTION}"\n{answers.answers(shown["ask"])}',
            f'$ hyperqa sql "{QUERY}"\n{table(shown["sql"]["rows"])}',
            f'Try your own: hyperqa ask "Who is older, Alan Turing or Frida Kahlo?" --warehouse {folder}',
        ]
    )


@command(_transcript)
def demo(*, warehouse: WarehouseFolder = None) -> Summary:
    """Build the bundled sample, train on it, ask a three-hop question and query the hyperedges."""
    store = Warehouse(warehouse)
    held = Path(store.manifest_or_new().build.get("options", {}).get("source", SAMPLE))
    if held.parts[-2:] != Path(SAMPLE).parts[-2:]:  # the sample of any installation
        raise UserError(
            f"{store.root} holds your own data, which the demo would replace. Pass --warehouse with a new folder."
        )
    with steps_run_by(directly):
        return {
            "build": build(SAMPLE, warehouse=store.root),
            "train": train(epochs=EPOCHS, warehouse=store.root),
            "ask": ask(QUESTION, warehouse=store.root),
            "sql": {"query": QUERY, "rows": sql(QUERY, warehouse=store.root)},
        }
