"""The Prefect flows. Their parameters carry the command line's names."""

from collections.abc import Callable
from typing import Any

from prefect import flow, get_client, get_run_logger, serve, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.deployments.runner import EntrypointType
from prefect.schedules import Cron
from prefect.states import Failed

from hyperqa.flows import jobs, summaries
from hyperqa.tasks.options import (
    DEFAULT_TOLERANCE,
    Direction,
    Link,
    Scenes,
    Seeds,
    Split,
    Switch,
    TrainOptions,
    Wording,
)
from hyperqa.warehouse import UserError, Warehouse


def as_task(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Run one step as a task. A fault of the machine is tried again; a user's mistake fails once, with no traceback."""

    @task(
        name=name,
        retries=2,
        retry_delay_seconds=1,
        retry_condition_fn=lambda _task, _run, state: isinstance(state.data, OSError),
        cache_policy=NO_CACHE,  # stages are keyed by content already
        persist_result=False,
    )
    def step(arguments: tuple[Any, ...]) -> Any:
        try:
            return function(*arguments)
        except UserError as error:
            return Failed(message=str(error), data=error)

    state = step(arguments, return_state=True)
    if isinstance(state.data, UserError):
        raise state.data
    return state.result()


def _reported(
    key: str, job: Callable[[], jobs.Summary], describe: Callable[[jobs.Summary], str]
) -> jobs.Summary | State:
    try:
        summary = job()
    except UserError as error:
        return Failed(message=str(error), data=error)
    text = describe(summary)
    get_run_logger().info(text)
    # Indented as code, so that users' text stays text.
    create_markdown_artifact("\n".join(f"    {line}" for line in text.splitlines()), key=key)
    if summary.get("dropped"):
        return Failed(message=f"Accuracy dropped for {', '.join(summary['dropped'])}.", data=Regression(summary))
    return summary


class Regression(Exception):
    """Fails a flow run, so that automations fire, and carries its summary."""


@flow(name="build-kvqa-hypergraphs", persist_result=False)
def build_flow(
    source: str | None = None,
    warehouse: str | None = None,
    format: str | None = None,
    subset: str | None = None,
    hops: int | None = None,
    link: Link | None = None,
    face_model: str | None = None,
    face_threshold: float | None = None,
    scenes: Scenes | None = None,
    scene_model: str | None = None,
    detector: str | None = None,
    image_features: Switch | None = None,
    images: str | None = None,
    seeds: Seeds | None = None,
    direction: Direction | None = None,
    max_walks: int | None = None,
    cluster: str | int | None = None,
) -> Any:
    """Read a source, link its questions and walk its knowledge base into hyperedges."""
    chosen = dict(locals())
    store, _ = Warehouse(chosen.pop("warehouse")), chosen.pop("cluster")
    return _reported(
        "build", lambda: jobs.build(as_task, store, jobs.build_options(store, **chosen), cluster), summaries.build
    )


@flow(name="train-model", persist_result=False)
def train_flow(
    warehouse: str | None = None,
    model: str = "hyperqa",
    preset: str | None = None,
    split: Split | None = None,
    fold: int = 0,
    seed: int = 0,
    epochs: int | None = None,
    wording: Wording = "original",
    vectors: str | None = None,
    settings: dict[str, Any] | None = None,
) -> Any:
    """Train a model on the warehouse's tables and score it on the test part."""
    chosen: dict[str, Any] = dict(locals()) | {"settings": settings or {}}
    store = Warehouse(chosen.pop("warehouse"))
    return _reported("training", lambda: jobs.train(as_task, store, TrainOptions(**chosen)), summaries.scores)


@flow(name="re-evaluate", persist_result=False)
def re_evaluate_flow(warehouse: str | None = None, tolerance: float = DEFAULT_TOLERANCE) -> Any:
    """Rebuild if the source changed, and score the kept runs. Fails if one has dropped by more than the tolerance."""
    return _reported(
        "re-evaluation", lambda: jobs.re_evaluate(as_task, Warehouse(warehouse), tolerance), summaries.re_evaluation
    )


@flow(name="reproduce", persist_result=False)
def reproduce_flow(
    table: str | int,
    source: str,
    warehouse: str | None = None,
    models: list[str] | None = None,
    repeats: int | None = None,
    budget: float = 1.0,
    preset: str | None = None,
    face_model: str | None = None,
    cluster: str | int | None = None,
) -> Any:
    """Train the runs behind one of the papers' tables, and show them beside its figures."""
    chosen = dict(locals())
    store = Warehouse(chosen.pop("warehouse"))
    return _reported("reproduction", lambda: jobs.reproduce(as_task, store, **chosen), summaries.reproduction)


def _require_server() -> None:
    with get_client(sync_client=True) as client:
        if client.api_healthcheck():
            raise UserError(
                f"No Prefect server answers at {client.api_url}. Run `hyperqa serve`, or unset PREFECT_API_URL."
            )


def run_flow(name: str, **parameters: Any) -> jobs.Summary:
    """Run a flow in this process, tracked by the configured server."""
    _require_server()
    chosen: Any = {
        "build": build_flow,
        "train": train_flow,
        "re_evaluate": re_evaluate_flow,
        "reproduce": reproduce_flow,
    }[name]
    state = chosen(**parameters, return_state=True)
    if isinstance(state.data, Regression):
        return state.data.args[0]
    if isinstance(state.data, UserError):
        raise state.data
    return state.result()


def serve_deployments(warehouse: str, cron: str, on_ready: Callable[[], None]) -> None:
    _require_server()
    common: dict[str, Any] = {"parameters": {"warehouse": warehouse}, "entrypoint_type": EntrypointType.MODULE_PATH}
    deployments: list[Any] = [
        build_flow.to_deployment("default", **common),
        train_flow.to_deployment("default", **common),
        reproduce_flow.to_deployment("default", **common),
        re_evaluate_flow.to_deployment("nightly", schedule=Cron(cron, timezone="UTC"), **common),
    ]
    for deployment in deployments:
        deployment.apply()
    on_ready()
    serve(*deployments, print_starting_message=False)
