"""A command is one function, whose signature also defines its command line and its flow's parameters.

To add one, write it in this folder under `@command`, annotate each parameter with an `Option`, and import it in
`api.py`. Parameters before the `*` are positional on the command line. Import heavy modules inside the function, so
that `--help` stays quick.
"""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar, cast

from hyperqa.flows.server_address import prefect_api_url
from hyperqa.flows.steps import has_runner
from hyperqa.flows.summaries.text import Summary
from hyperqa.tasks.options import Option, checked, declared
from hyperqa.warehouse import Warehouse

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")
Function = TypeVar("Function", bound=Callable[..., Any])

PathLike = str | Path
WarehouseFolder = Annotated[
    PathLike | None, Option("default: $HYPERQA_WAREHOUSE, else ./hyperqa-data", "DIR", path="always")
]
Run = Annotated[PathLike | None, Option("a run, or a checkpoint's folder (default: the latest run)", "ID|PATH")]
Cluster = Annotated[str | int | None, Option("a number of local Dask workers, or a scheduler's address", "N|ADDRESS")]


@dataclass(frozen=True)
class Flow:
    """How a command runs under Prefect."""

    name: str
    artifact: str
    describe: Callable[[Summary], str]  # for the server's logs and artifacts, which `forget` cannot reach: no names


@dataclass(frozen=True)
class Command:
    function: Callable[..., Any]
    show: Callable[[Any], str] | None  # the result as text; a server has none
    flow: Flow | None
    alarm: Callable[[Any], str | None]  # why a finished command should still exit with 1, or fail its flow


COMMANDS: dict[str, Command] = {}


def command(
    show: Callable[[Any], str] | None, flow: Flow | None = None, alarm: Callable[[Any], str | None] = lambda _: None
) -> Callable[[Callable[Parameters, Returned]], Callable[Parameters, Returned]]:
    """Register a command. Its calls are checked against their `Option`s, and tracked where a server is named."""

    def register(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
        @wraps(function)
        def call(*positional: Any, **named: Any) -> Any:
            given = inspect.signature(function).bind(*positional, **named).arguments
            arguments = checked(function, given)
            if flow and not has_runner() and prefect_api_url():
                from hyperqa.flows.deployments import run_flow

                return run_flow(function.__name__, arguments)
            return cast(Callable[..., Returned], function)(**arguments)

        COMMANDS[function.__name__] = Command(call, show, flow, alarm)
        return call

    return register


def with_options(options: type) -> Callable[[Function], Function]:
    """Spell out a function's `**options` as the fields of a dataclass. Each is null unless it is given."""

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        defaults = {field.name: field.default for field in fields(options)}
        for name, (kind, option) in declared(options).items():
            if defaults[name] not in (None, MISSING):
                option = replace(option, help=f"{option.help} (default: {defaults[name]})")
            hint: Any = Annotated[kind | None, option]
            parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint))
        return with_parameters(function, parameters)

    return spell_out


def with_parameters(function: Function, parameters: list[inspect.Parameter]) -> Function:
    """Make a function show these parameters to Typer, Prefect and `help`."""
    function.__dict__["__signature__"] = inspect.Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function


def current_warehouse(folder: PathLike | None) -> Warehouse:
    """An existing warehouse, brought up to today's format."""
    store = Warehouse(folder)
    if not store.manifest().tables["values"]:  # the migration loads Polars, which `sql` otherwise does without
        from hyperqa.tasks.graph.migration import migrate

        migrate(store)
    return store


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
