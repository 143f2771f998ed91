"""Progress on standard error: a bar on a terminal, a line per epoch in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

from hyperqa.models.training import Epoch
from hyperqa.tasks.experiments.fitting import OnStep

MOST_LINES = 10


@contextmanager
def training_progress(model: str) -> Iterator[OnStep]:
    console, reported = Console(stderr=True), 0
    with Progress(console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False) as progress:
        bar = progress.add_task(f"Preparing {model}", total=None)

        def on_step(step: int, steps: int, history: list[Epoch]) -> None:
            nonlocal reported
            status = f"Training {model}"
            if history and history[-1].validation is not None:
                status += f", epoch {history[-1].epoch}: validation {history[-1].validation:.1%}"
            progress.update(bar, description=status, completed=step, total=steps)
            if not console.is_terminal and history and (share := MOST_LINES * step // steps) > reported:
                console.print(f"{step / steps:4.0%} {status}", markup=False, highlight=False)
                reported = share

        yield on_step
