"""Scoring the kept runs on the current tables, and explaining what got worse."""

import json
from typing import Any

import polars as pl

from hyperqa.tasks.experiments.runs import PINNED, evaluate_run
from hyperqa.tasks.experiments.splits import NothingToScore
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.warehouse import Warehouse

HEADLINES = ("accuracy", "predcls_recall@50")  # a run has one of them
MOST_FLIPS = 200
col = pl.col


def _named_facts(store: Warehouse, data_version: str) -> pl.DataFrame:
    files = store.manifest().kept.get(f"facts of {data_version}")
    if not files:
        return pl.DataFrame(schema=dict.fromkeys(("head", "relation", "tail"), pl.String))
    pinned = Knowledge(store, {table: [file] for table, file in zip(PINNED, files, strict=True)})
    facts = pinned["facts"]
    relations = pinned["relations"]["relation"].gather(facts["relation"])
    return pl.DataFrame(
        {"head": pinned.name_of(facts["head"]), "relation": relations, "tail": pinned.name_of(facts["tail"])}
    )


def _flips(store: Warehouse, before: dict[str, Any], after: dict[str, Any]) -> list[dict[str, Any]]:
    """Questions that were right and are wrong, each with the changed facts that touch its old or new evidence."""
    predictions = store.read(store.manifest().tables["predictions"])
    was, now = (predictions.filter(evaluation_id=scored["evaluation_id"]) for scored in (before, after))
    flipped = (
        was.filter("correct")
        .join(now.filter(~col("correct")), on=["question_id", "text"], suffix="_now")
        .head(MOST_FLIPS)
    )
    old, new = (_named_facts(store, scored["data_version"]) for scored in (before, after))
    changed = pl.concat(
        first.join(second, on=first.columns, how="anti").with_columns(change=pl.lit(change))
        for change, first, second in (("removed", old, new), ("added", new, old))
    )
    flips = []
    for row in flipped.iter_rows(named=True):
        chains = [*row["evidence"], *row["evidence_now"]]
        left = [node for chain in chains for node in chain[: max(len(chain) - 1, 1) : 2]]
        backwards = [(chain[place - 1], chain[place][1:]) for chain in chains for place in range(1, len(chain), 2)]
        under = changed.filter(
            col("head").is_in(left)
            | pl.concat_list("tail", "relation").is_in([list(pair) for pair in backwards] or [[""]])
        )
        flips.append(
            {
                "question_id": row["question_id"],
                "text": row["text"],
                "was": row["answer"],
                "now": row["answer_now"],
                "facts": under.head(20).to_dicts(),
            }
        )
    return flips


def rescore(store: Warehouse, run_id: str, tolerance: float) -> dict[str, Any]:
    """Score one run, unless it has been scored on this data. Its `status` is skipped, unscorable, held or dropped."""
    manifest = store.manifest()
    scores = store.read(manifest.tables["metrics"]).filter(
        col("category").is_null(), col("metric").is_in(HEADLINES), run_id=run_id
    )
    if manifest.build["data_version"] in scores["data_version"]:
        return {"run_id": run_id, "status": "skipped"}
    trained_on = json.loads(store.read(manifest.tables["runs"]).filter(run_id=run_id)["settings"][0])["data"]
    if trained_on != manifest.build["label"]:
        return {"run_id": run_id, "status": "unscorable", "reason": f"It is a run of another data set, {trained_on}."}
    try:
        after = evaluate_run(store, run_id)
    except NothingToScore as reason:
        return {"run_id": run_id, "status": "unscorable", "reason": str(reason)}
    outcome = {
        "run_id": run_id,
        "status": "held",
        "accuracy": next(after["metrics"][name] for name in HEADLINES if name in after["metrics"]),
    }
    if scores.is_empty():
        return outcome
    before = scores.row(-1, named=True)
    dropped = before["value"] - outcome["accuracy"] > tolerance + 1e-12
    return outcome | {
        "status": "dropped" if dropped else "held",
        "previous": before["value"],
        "flipped": _flips(store, before, after),
    }
