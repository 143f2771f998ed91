"""The Prefect flows and their deployments, derived from the commands' signatures."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args

from prefect import flow, get_client, get_run_logger, serve, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.deployments.runner import EntrypointType
from prefect.schedules import Cron
from prefect.states import Failed
from pydantic import Field

from hyperqa.flows import api
from hyperqa.flows.commands.definition import COMMANDS, with_parameters
from hyperqa.flows.steps import steps_run_by
from hyperqa.flows.summaries.text import Summary
from hyperqa.warehouse import UserError, Warehouse


class Alarm(Exception):
    """Fails a flow run that finished its work, so that automations fire. It carries the summary."""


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
    def step(arguments: tuple[Any, ...]) -> Any:  # from these, Prefect draws the graph of tasks
        try:
            return function(*arguments)
        except UserError as error:
            return Failed(message=str(error), data=error)

    state = step(arguments, return_state=True)
    if isinstance(state.data, UserError):
        raise state.data
    return state.result()


def _for_prefect(parameter: inspect.Parameter) -> inspect.Parameter:
    kind, option = get_args(parameter.annotation)
    return parameter.replace(annotation=Annotated[kind, Field(description=option.help)])


def _flow_of(function: Callable[..., Any]) -> Any:
    command = COMMANDS[function.__name__]
    tracking = command.flow
    assert tracking is not None

    def tracked(*positional: Any, **named: Any) -> Any:
        try:
            with steps_run_by(as_task):
                summary = function(*positional, **named)
        except UserError as error:
            return Failed(message=str(error), data=error)
        text = tracking.describe(summary)
        get_run_logger().info(text)
        # Indented as code, so that users' text stays text.
        create_markdown_artifact("\n".join(f"    {line}" for line in text.splitlines()), key=tracking.artifact)
        if alarm := command.alarm(summary):
            return Failed(message=alarm, data=Alarm(summary))
        return summary

    # A deployment finds its flow in this module, by this name.
    tracked.__name__ = tracked.__qualname__ = f"{function.__name__}_flow"
    parameters = [_for_prefect(parameter) for parameter in inspect.signature(function).parameters.values()]
    define = flow(name=tracking.name, description=function.__doc__, persist_result=False)
    return define(with_parameters(tracked, parameters))


build_flow = _flow_of(api.build)
train_flow = _flow_of(api.train)
reproduce_flow = _flow_of(api.reproduce)
re_evaluate_flow = _flow_of(api.re_evaluate)
FLOWS = {each.fn.__name__: each for each in (build_flow, train_flow, reproduce_flow, re_evaluate_flow)}


def _require_server() -> None:
    with get_client(sync_client=True) as client:
        if client.api_healthcheck():
            raise UserError(
                f"No Prefect server answers at {client.api_url}. Run `hyperqa serve`, or unset PREFECT_API_URL."
            )


def run_flow(command: str, arguments: dict[str, Any]) -> Summary:
    """Run a command's flow in this process, tracked by the configured server."""
    _require_server()
    parameters = arguments | {"warehouse": str(Warehouse(arguments.get("warehouse")).root)}
    state = FLOWS[f"{command}_flow"](**parameters, return_state=True)
    if isinstance(state.data, Alarm):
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
