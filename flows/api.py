"""Each command as a function. Results are the documents that `--json` prints; mistakes raise `UserError`.

With PREFECT_API_URL set, `build`, `train` and `re_evaluate` run as flows. Without it, Prefect is not imported.
"""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperqa.flows import jobs
from hyperqa.flows.jobs import Summary
from hyperqa.tasks.options import (
    DEFAULT_CRON,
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

if TYPE_CHECKING:
    from hyperqa.tasks.asking.answering import Answerer

__all__ = [
    "UserError",
    "ask",
    "build",
    "demo",
    "evaluate",
    "gc",
    "load",
    "predict",
    "re_evaluate",
    "report",
    "reproduce",
    "serve",
    "sql",
    "train",
]

PathLike = str | Path


def _tracked() -> bool:
    return bool(os.environ.get("PREFECT_API_URL"))


def _flow(name: str, store: Warehouse, **parameters: Any) -> Summary:
    from hyperqa.flows.deployments import run_flow

    return run_flow(name, warehouse=str(store.root), **parameters)


def build(
    source: PathLike | None = None,
    *,
    warehouse: PathLike | None = None,
    format: str | None = None,
    subset: str | None = None,
    hops: int | None = None,
    link: Link | None = None,
    face_model: PathLike | None = None,
    face_threshold: float | None = None,
    scenes: Scenes | None = None,
    scene_model: PathLike | None = None,
    detector: PathLike | None = None,
    image_features: Switch | None = None,
    images: PathLike | None = None,
    seeds: Seeds | None = None,
    direction: Direction | None = None,
    max_walks: int | None = None,
    cluster: str | int | None = None,
) -> Summary:
    """Read a source into a warehouse, link its questions and walk its knowledge base."""
    chosen = dict(locals())
    store, _ = Warehouse(chosen.pop("warehouse")), chosen.pop("cluster")
    options = jobs.build_options(store, **chosen)
    return (
        _flow("build", store, cluster=cluster, **asdict(options))
        if _tracked()
        else jobs.build(jobs.directly, store, options, cluster)
    )


def train(
    *,
    warehouse: PathLike | None = None,
    model: str = "hyperqa",
    preset: str | None = None,
    split: Split | None = None,
    fold: int = 0,
    seed: int = 0,
    epochs: int | None = None,
    wording: Wording = "original",
    vectors: PathLike | None = None,
    settings: dict[str, Any] | None = None,
) -> Summary:
    """Train a model and score it on the test part."""
    store = Warehouse(warehouse)
    options = TrainOptions(model, preset, split, fold, seed, epochs, wording, jobs.absolute(vectors), settings or {})
    store.manifest()
    return (
        _flow("train", store, **{name: value for name, value in asdict(options).items() if name != "budget"})
        if _tracked()
        else jobs.train(jobs.directly, store, options)
    )


def evaluate(*, run: PathLike | None = None, warehouse: PathLike | None = None) -> Summary:
    """Score a run on the test part of the current tables."""
    from hyperqa.tasks.experiments.runs import evaluate_run

    return evaluate_run(Warehouse(warehouse), str(run) if run else None)


def re_evaluate(*, tolerance: float = DEFAULT_TOLERANCE, warehouse: PathLike | None = None) -> Summary:
    """Rebuild if the source changed and score every run. `dropped` lists those that fell by more than `tolerance`."""
    store = Warehouse(warehouse)
    return (
        _flow("re_evaluate", store, tolerance=tolerance)
        if _tracked()
        else jobs.re_evaluate(jobs.directly, store, tolerance)
    )


def reproduce(
    table: str | int,
    source: PathLike,
    *,
    warehouse: PathLike | None = None,
    models: list[str] | None = None,
    repeats: int | None = None,
    budget: float = 1.0,
    preset: str | None = None,
    face_model: PathLike | None = None,
    cluster: str | int | None = None,
) -> Summary:
    """Train the runs behind one of the papers' tables, and show them beside its figures. Finished runs are kept."""
    chosen: Summary = dict(locals()) | {
        "table": str(table),
        "source": jobs.absolute(source),
        "face_model": face_model and str(face_model),
    }
    store = Warehouse(chosen.pop("warehouse"))
    return _flow("reproduce", store, **chosen) if _tracked() else jobs.reproduce(jobs.directly, store, **chosen)


def report(
    *, out: PathLike = "hyperqa-report.html", runs: list[str] | None = None, warehouse: PathLike | None = None
) -> Summary:
    """Write one self-contained HTML page of the runs and their answers."""
    from hyperqa.tasks.report.page import write_report

    return write_report(Warehouse(warehouse), Path(out), runs)


def load(*, run: PathLike | None = None, warehouse: PathLike | None = None) -> Answerer:
    """Load a model once, to `ask` it many questions."""
    from hyperqa.tasks.asking.answering import Answerer

    return Answerer(Warehouse(warehouse), str(run) if run else None)


def ask(
    question: str,
    *,
    image: PathLike | None = None,
    entities: list[str] | None = None,
    choices: list[str] | None = None,
    card: PathLike | None = None,
    run: PathLike | None = None,
    warehouse: PathLike | None = None,
) -> Summary:
    """Answer one question, with evidence. `card` names an HTML file that shows it too."""
    return load(run=run, warehouse=warehouse).ask(question, image, entities, choices, Path(card) if card else None)


def predict(
    questions_file: PathLike,
    *,
    out: PathLike | None = None,
    run: PathLike | None = None,
    warehouse: PathLike | None = None,
) -> Summary:
    """Answer a file of questions into the `predictions` table."""
    return load(run=run, warehouse=warehouse).predict(Path(questions_file), Path(out) if out else None)


def sql(query: str, *, warehouse: PathLike | None = None) -> list[dict[str, Any]]:
    """Run one query that only reads."""
    from hyperqa.warehouse.query import select

    return select(Warehouse(warehouse), query)


def gc(*, now: bool = False, warehouse: PathLike | None = None) -> Summary:
    """Remove files that no commit needs. With `now`, also those that a reader may still hold."""
    from hyperqa.warehouse.cleanup import collect_garbage

    return asdict(collect_garbage(Warehouse(warehouse), now=now))


def serve(*, port: int = 4200, cron: str = DEFAULT_CRON, warehouse: PathLike | None = None) -> None:
    """Serve the deployments until interrupted, on a new local server unless PREFECT_API_URL names one."""
    from hyperqa.flows import serving

    serving.serve(Warehouse(warehouse), port, cron)


DEMO_QUESTION = "In which country was the spouse of Pierre Curie born?"
DEMO_QUERY = """SELECT hops, array_to_string(nodes, ' > ') AS hyperedge
FROM hyperedges WHERE seed = 'Pierre Curie' AND kind = 'walk' AND hops = 3 ORDER BY nodes LIMIT 5"""


def demo(*, warehouse: PathLike | None = None) -> Summary:
    """Build the bundled sample, train on it, ask a three-hop question and query the hyperedges."""
    store, sample = Warehouse(warehouse), jobs.sample_folder()
    held = Path(store.manifest_or_new().build.get("options", {}).get("source", sample))
    if held.parts[-2:] != Path(sample).parts[-2:]:
        raise UserError(
            f"{store.root} holds your own data, which the demo would replace. Pass --warehouse with a new folder."
        )
    return {
        "build": jobs.build(jobs.directly, store, jobs.build_options(store, sample)),
        "train": jobs.train(jobs.directly, store, TrainOptions(epochs=12)),
        "ask": ask(DEMO_QUESTION, warehouse=store.root),
        "sql": {"query": DEMO_QUERY, "rows": sql(DEMO_QUERY, warehouse=store.root)},
    }
