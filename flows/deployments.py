"""The Prefect flows and their deployments, derived from the commands' signatures."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Annotated, Any, get_args
from uuid import UUID

import httpx
from prefect import flow, get_client, get_run_logger, serve, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.filters import FlowFilter, FlowFilterName
from prefect.deployments.runner import EntrypointType
from prefect.runtime import flow_run
from prefect.schedules import Cron
from prefect.states import Failed
from pydantic import Field

from hyperqa.flows import api
from hyperqa.flows.commands.definition import COMMANDS, with_parameters
from hyperqa.flows.steps import steps_run_by
from hyperqa.flows.summaries.text import Summary
from hyperqa.tasks.readers.addresses import is_url, without_password
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.store import digest_of

ON_DEMAND = "default"
NIGHTLY = "nightly"
SILENT_AT_MOST = timedelta(seconds=90)  # a runner that has not polled for longer has been killed
_WITHOUT = "To work without one, set PREFECT_API_URL to nothing."


@dataclass
class Caller:
    """What passes between a flow and a caller in the same process, without going through the server."""

    secrets: dict[str, Any] = field(default_factory=dict)
    summary: Summary | None = None
    mistake: UserError | None = None


_caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


def as_task(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Run one step as a task. A fault of the machine is tried again; a user's mistake fails once, with no traceback."""

    mistakes: list[UserError] = []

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
            mistakes.append(error)
            return Failed(message=str(error))

    state = step(arguments, return_state=True)
    if mistakes:
        raise mistakes[0]
    return state.result()


def _for_prefect(parameter: inspect.Parameter) -> inspect.Parameter:
    kind, option = get_args(parameter.annotation)
    return parameter.replace(annotation=Annotated[kind, Field(description=option.help)])


def _without_passwords(parameters: dict[str, Any]) -> dict[str, Any]:
    """The server stores and shows a run's parameters."""
    return {name: without_password(value) if is_url(value) else value for name, value in parameters.items()}


def _flow_of(function: Callable[..., Any]) -> Any:
    command = COMMANDS[function.__name__]
    tracking = command.flow
    assert tracking is not None

    def tracked(*positional: Any, **named: Any) -> Any:
        caller = _caller.get() or Caller()
        arguments = inspect.signature(function).bind(*positional, **named).arguments
        if (public := _without_passwords(arguments)) != arguments:  # a deployment's run was sent one
            with get_client(sync_client=True) as client:
                client.update_flow_run(UUID(flow_run.id), parameters=public)
        try:
            with steps_run_by(as_task):
                summary = caller.summary = function(**arguments | caller.secrets)
        except UserError as error:
            caller.mistake = error
            return Failed(message=str(error))
        text = tracking.describe(summary)
        get_run_logger().info(text)
        # Indented as code, so that users' text stays text.
        create_markdown_artifact("\n".join(f"    {line}" for line in text.splitlines()), key=tracking.artifact)
        if alarm := command.alarm(summary):
            return Failed(message=alarm)  # so that automations fire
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


@contextmanager
def _talking_to_the_server() -> Iterator[None]:
    """Check that the server answers and lets us in, and name it if it stops doing so."""
    with get_client(sync_client=True) as client:
        url = client.api_url.copy_with(username=None, password=None)
        try:
            client.read_flows(limit=1)  # the health check is open to all
            yield
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise UserError(
                    f"The Prefect server at {url} wants credentials. Set PREFECT_API_AUTH_STRING, or PREFECT_API_KEY."
                ) from error
            raise UserError(f"The Prefect server at {url} answered with status {status}. {_WITHOUT}") from error
        except httpx.HTTPError as error:
            raise UserError(f"No Prefect server answers at {url}. Run `hyperqa serve`. {_WITHOUT}") from error


def run_flow(command: str, arguments: dict[str, Any]) -> Summary:
    """Run a command's flow in this process, tracked by the configured server."""
    parameters = arguments | {"warehouse": str(Warehouse(arguments.get("warehouse")).root)}
    public = _without_passwords(parameters)
    caller = Caller(secrets={name: value for name, value in parameters.items() if value != public[name]})
    token = _caller.set(caller)
    try:
        with _talking_to_the_server():
            state = FLOWS[f"{command}_flow"](**public, return_state=True)
    finally:
        _caller.reset(token)
    if caller.mistake:
        raise caller.mistake
    return caller.summary or state.result()


def _serves_another(warehouse: str) -> bool:
    """Whether a live `hyperqa serve` holds the plain deployment names on this server, for another warehouse."""
    ours = FlowFilter(name=FlowFilterName(any_=[each.name for each in FLOWS.values()]))
    with get_client(sync_client=True) as client:
        deployments = client.read_deployments(flow_filter=ours)
    return any(
        deployment.name in (ON_DEMAND, NIGHTLY)
        and deployment.parameters.get("warehouse") != warehouse
        and not deployment.paused
        and datetime.now(UTC) - max(filter(None, (deployment.last_polled, deployment.updated))) < SILENT_AT_MOST
        for deployment in deployments
    )


def serve_deployments(warehouse: str, cron: str, on_ready: Callable[[str], None]) -> None:
    """`on_ready` is told the suffix of the deployments' names, which is empty unless the server is shared."""
    common: dict[str, Any] = {"parameters": {"warehouse": warehouse}, "entrypoint_type": EntrypointType.MODULE_PATH}
    with _talking_to_the_server():
        suffix = f"-{digest_of(warehouse)[:8]}" if _serves_another(warehouse) else ""
        deployments: list[Any] = [
            build_flow.to_deployment(ON_DEMAND + suffix, **common),
            train_flow.to_deployment(ON_DEMAND + suffix, **common),
            reproduce_flow.to_deployment(ON_DEMAND + suffix, **common),
            re_evaluate_flow.to_deployment(NIGHTLY + suffix, schedule=Cron(cron, timezone="UTC"), **common),
        ]
        for deployment in deployments:
            deployment.apply()
    on_ready(suffix)
    serve(*deployments, print_starting_message=False)
