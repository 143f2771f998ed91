"""Watching a warehouse over time: the nightly re-evaluation, and the server that schedules it."""

from typing import Annotated

from hyperqa.flows.commands.building import build_in_steps, build_options
from hyperqa.flows.commands.definition import Flow, WarehouseFolder, command
from hyperqa.flows.steps import step
from hyperqa.flows.summaries import impersonal, upkeep
from hyperqa.flows.summaries.text import Summary
from hyperqa.tasks.options import Option
from hyperqa.warehouse import Warehouse


def _drops(result: Summary) -> str | None:
    return f"Accuracy dropped for {', '.join(result['dropped'])}." if result["dropped"] else None


@command(upkeep.re_evaluation, Flow("re-evaluate", "re-evaluation", impersonal.re_evaluation), alarm=_drops)
def re_evaluate(
    *,
    tolerance: Annotated[float, Option("exit 1 past this drop in accuracy", "SHARE", between=(0, 1))] = 0.01,
    accept: Annotated[bool, Option("take the source and the scores as they are now as the good ones")] = False,
    warehouse: WarehouseFolder = None,
) -> Summary:
    """Rebuild if the source changed and score every run. `dropped` lists those below their last good score."""
    from hyperqa.tasks.experiments.reevaluation import rescore

    store = Warehouse(warehouse)
    runs = store.manifest().runs
    built = build_in_steps(store, build_options(store, None), unattended=not accept)
    outcomes = [step(f"score {run_id}", rescore, store, run_id, tolerance, accept) for run_id in runs]
    dropped = [outcome["run_id"] for outcome in outcomes if outcome["status"] == "dropped"]
    return {"data_version": built["data_version"], "tolerance": tolerance, "runs": outcomes, "dropped": dropped}


@command(show=None)
def serve(
    *,
    port: Annotated[int, Option("of the local Prefect server", "N")] = 4200,
    cron: Annotated[str, Option("when to re-evaluate, in UTC", "CRON")] = "0 3 * * *",
    warehouse: WarehouseFolder = None,
) -> None:
    """Serve the deployments until interrupted. It starts a local Prefect server, unless one is configured."""
    from hyperqa.flows import serving

    serving.serve(Warehouse(warehouse), port, cron)
