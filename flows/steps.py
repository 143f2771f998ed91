"""A command's named steps, which run directly or, inside a flow, as Prefect tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Runner = Callable[..., Any]  # (name, function, *arguments)
_runner: ContextVar[Runner | None] = ContextVar("runner", default=None)


def directly(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


@contextmanager
def steps_run_by(runner: Runner) -> Iterator[None]:
    """Commands inside this block start no flow of their own."""
    token = _runner.set(runner)
    try:
        yield
    finally:
        _runner.reset(token)


def has_runner() -> bool:
    return _runner.get() is not None


def in_flow() -> bool:
    return _runner.get() not in (None, directly)


def step(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    return (_runner.get() or directly)(name, function, *arguments)
