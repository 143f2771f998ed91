"""Each command as a function. Results are the documents that `--json` prints; mistakes raise `UserError`.

Where a Prefect server is configured, `build`, `train`, `re_evaluate` and `reproduce` run as flows. Otherwise Prefect is
not imported.
"""

from hyperqa.flows.commands.asking import ask, load, predict
from hyperqa.flows.commands.building import build
from hyperqa.flows.commands.demo import demo
from hyperqa.flows.commands.experiments import evaluate, reproduce, train
from hyperqa.flows.commands.looking import report, sql
from hyperqa.flows.commands.naming import name
from hyperqa.flows.commands.removing import forget, gc, runs
from hyperqa.flows.commands.teaching import app, teach
from hyperqa.flows.commands.watching import re_evaluate, serve
from hyperqa.warehouse import UserError

__all__ = [  # noqa: RUF022 (in the order of `hyperqa --help`)
    "demo",
    "build",
    "train",
    "evaluate",
    "ask",
    "predict",
    "app",
    "teach",
    "name",
    "sql",
    "report",
    "reproduce",
    "re_evaluate",
    "serve",
    "runs",
    "forget",
    "gc",
    "load",
    "UserError",
]
