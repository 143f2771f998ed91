"""Scoring the kept runs on the current tables, and explaining what got worse."""

import json
from typing import Any

import polars as pl

from hyperqa.tasks.answerers.checkpoint import load_checkpoint
from hyperqa.tasks.experiments.listing import headline_scores
from hyperqa.tasks.experiments.runs import evaluate_run, open_knowledge
from hyperqa.tasks.experiments.splits import NothingToScore
from hyperqa.tasks.experiments.taught import examined, taught_questions
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.manifest import Manifest
from hyperqa.warehouse.pins import PIN, PINNED

MOST_FLIPS = 200
MOST_FACTS_PER_FLIP = 20
ROUNDING = 1e-12
LOST_TEACHINGS = "lost teachings"  # in a manifest's `accepted`, by run
Score = dict[str, Any]  # a row of `metrics`
col = pl.col


def _named_facts(store: Warehouse, data_version: str) -> pl.DataFrame:
    files = store.manifest().kept.get(PIN + data_version)
    if not files:
        return pl.DataFrame(schema=dict.fromkeys(("head", "relation", "tail"), pl.String))
    return _facts_of(Knowledge(store, {table: [file] for table, file in zip(PINNED, files, strict=True)}))


def _facts_of(pinned: Knowledge) -> pl.DataFrame:
    facts = pinned["facts"]
    relations = pinned["relations"]["relation"].gather(facts["relation"])
    return pl.DataFrame(
        {"head": pinned.name_of(facts["head"]), "relation": relations, "tail": pinned.name_of(facts["tail"])}
    )


def _changes(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(
        first.join(second, on=first.columns, how="anti").with_columns(change=pl.lit(change))
        for change, first, second in (("removed", old, new), ("added", new, old))
    )


def _flips(store: Warehouse, before: Score, after: Score) -> list[dict[str, Any]]:
    """Questions that were right and are wrong, each with the changed facts that touch its old or new evidence."""
    predictions = store.read(store.manifest().tables["predictions"])
    was, now = (predictions.filter(evaluation_id=scored["evaluation_id"]) for scored in (before, after))
    flipped = (
        was.filter("correct")
        .join(now.filter(~col("correct")), on=["question_id", "text"], suffix="_now")
        .head(MOST_FLIPS)
    )
    changed = _changes(*(_named_facts(store, scored["data_version"]) for scored in (before, after)))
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
                "facts": under.head(MOST_FACTS_PER_FLIP).to_dicts(),
            }
        )
    return flips


def _scores(store: Warehouse, run_id: str) -> list[Score]:
    return headline_scores(store, store.manifest()).filter(run_id=run_id).to_dicts()


def _last_good(manifest: Manifest, scores: list[Score]) -> Score:
    """The score that a run is held to: its first, until a better one is seen or a lower one is accepted."""
    accepted = manifest.accepted.get(scores[0]["run_id"])
    return next((score for score in scores if score["evaluation_id"] == accepted), scores[0])


def _hold_to(store: Warehouse, score: Score) -> None:
    with store.writing():
        manifest = store.manifest()
        manifest.accepted[score["run_id"]] = score["evaluation_id"]
        store.commit(manifest)


def _lost_teachings(store: Warehouse, manifest: Manifest, run: dict[str, Any], learned: list[int]) -> dict[int, Score]:
    """Taught answers that the run gave after training and gives no more, as flips by teaching."""
    knowledge = open_knowledge(store, manifest)
    guarded = set(learned) - set(manifest.accepted.get(LOST_TEACHINGS, {}).get(run["run_id"], []))
    # The number of a teaching that was undone may have been given to a later one.
    taught = taught_questions(knowledge).filter(
        col("teaching").is_in(guarded) & (col("created_at") < run["created_at"])
    )
    if not taught:
        return {}
    lost = examined(load_checkpoint(store.checkpoint_folder(run["run_id"])), knowledge, taught).filter(~col("learned"))
    changed = _changes(_named_facts(store, run["data_version"]), _facts_of(knowledge)) if len(lost) else pl.DataFrame()
    flips = {}
    for row in lost.iter_rows(named=True):
        names = [*row["gold"], *row["answers"]]
        under = changed.filter(col("head").is_in(names) | col("tail").is_in(names))
        flips[row["teaching"]] = {
            "question_id": row["question_id"],
            "text": row["text"],
            "was": ", ".join(row["gold"]),
            "now": ", ".join(row["answers"]) or None,
            "facts": under.head(MOST_FACTS_PER_FLIP).to_dicts(),
        }
    return flips


def _accept_lost(store: Warehouse, run_id: str, teachings: list[int]) -> None:
    with store.writing():
        manifest = store.manifest()
        manifest.accepted.setdefault(LOST_TEACHINGS, {}).setdefault(run_id, []).extend(teachings)
        store.commit(manifest)


def rescore(store: Warehouse, run_id: str, tolerance: float, accept: bool = False) -> dict[str, Any]:
    """Hold a run to its last good score, and to each taught answer that it learned.

    `status` is dropped, accepted, unscorable, or else held, which reads skipped if nothing had to be scored.
    """
    manifest = store.manifest()
    run = store.read(manifest.tables["runs"]).filter(run_id=run_id).row(0, named=True)
    settings = json.loads(run["settings"])
    if settings["data"] != manifest.build["label"]:
        reason = f"It is a run of another data set, {settings['data']}."
        return {"run_id": run_id, "status": "unscorable", "reason": reason}
    outcome = _against_last_good(store, manifest, run_id, tolerance, accept)
    if not settings.get("taught"):
        return outcome
    if outcome["status"] == "unscorable":
        outcome = {"run_id": run_id, "status": "held"}
    lost = _lost_teachings(store, manifest, run, settings["taught"])
    if not lost:
        return outcome
    if accept:
        _accept_lost(store, run_id, list(lost))
    flipped = [*lost.values(), *outcome.get("flipped", [])]
    return outcome | {"status": "accepted" if accept else "dropped", "flipped": flipped}


def _against_last_good(
    store: Warehouse, manifest: Manifest, run_id: str, tolerance: float, accept: bool
) -> dict[str, Any]:
    """Each run is scored once per data version."""
    version = manifest.build["data_version"]
    scores = _scores(store, run_id)
    was_scored = any(score["data_version"] == version for score in scores)
    if not was_scored:
        try:
            version = evaluate_run(store, run_id)["data_version"]
        except NothingToScore as error:
            return {"run_id": run_id, "status": "unscorable", "reason": str(error)}
        scores = _scores(store, run_id)
    on_this_data = [score for score in scores if score["data_version"] == version]
    if not on_this_data:
        return {"run_id": run_id, "status": "unscorable", "reason": "It has no accuracy on this data."}

    current = on_this_data[-1]
    good = _last_good(manifest, scores)
    fall = good["value"] - current["value"]
    # A fall within the tolerance leaves the mark where it is, so that small falls cannot add up unseen.
    if fall < 0 or (accept and fall > 0):
        _hold_to(store, current)
    if fall > tolerance + ROUNDING:
        status = "accepted" if accept else "dropped"
    elif was_scored:
        return {"run_id": run_id, "status": "skipped"}
    else:
        status = "held"
    return {
        "run_id": run_id,
        "status": status,
        "accuracy": current["value"],
        "previous": good["value"],
        "flipped": _flips(store, good, current),
    }
