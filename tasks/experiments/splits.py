"""Which questions a run trains on, stops on and is scored on. No answer is read here."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.answerers.family import Asked
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.hashing import hashed
from hyperqa.tasks.linking.links import WORDINGS
from hyperqa.warehouse import UserError

col = pl.col


class NothingToScore(UserError):
    """The tables lack the split, wording or questions that were asked for."""


def fingerprints(questions: pl.DataFrame) -> NDArray[np.int64]:
    """A question is known by its content, since its id may be a row number."""
    parts = (col("text").str.to_lowercase(), col("image").fill_null(""), col("entities").list.join("|"))
    return hashed(questions.select(pl.concat_str(parts, separator="\0")).to_series())


def default_split(questions: pl.DataFrame) -> str:
    return "official" if (questions["folds"].list.len() > 0).any() else "grouped"


def _groups(knowledge: Knowledge) -> pl.Series:
    """A question's image, else its linked entity with the fewest facts, else its text."""
    links = knowledge["links"].filter(wording="original")
    links = links.with_columns(
        facts=knowledge.graph.degree[links["entity"].to_numpy()],
        id=knowledge["entities"]["entity"].gather(links["entity"]),
    )
    # A loose match of a common word is no topic, so the surest links go first.
    topics = links.sort("score", "facts", "id", descending=[True, False, False]).unique("question", keep="first")
    questions = knowledge["questions"].join(
        topics.select("question", "id"), on="question", how="left", maintain_order="left"
    )
    return questions.select(pl.coalesce("image", "id", "text")).to_series()


def parts_from(groups: pl.Series, given: pl.Series, split: str, fold: int) -> pl.Series:
    """The part of each row, from a hash of its group or from the source's own parts, one per fold."""
    tenth = hashed(groups, f"fold {fold}") % 10
    if split != "official":
        return pl.Series("part", np.select([tenth < 8, tenth < 9], ["train", "val"], "test"), dtype=pl.String)
    folds = int(given.list.len().to_numpy().max(initial=0))
    if not folds:
        raise NothingToScore("This source has no split of its own. Use --split grouped or --split random.")
    if fold >= folds:
        raise NothingToScore(f"This source has {folds} fold(s), so --fold is at most {folds - 1}.")
    parts = given.list.get(fold, null_on_oob=True).fill_null("train").to_numpy()
    if "val" not in parts:
        parts = np.where((parts == "train") & (tenth == 8), "val", parts)
    return pl.Series("part", parts.tolist(), dtype=pl.String)


def assign_parts(knowledge: Knowledge, split: str, fold: int) -> pl.Series:
    questions = knowledge["questions"]
    groups = pl.Series(fingerprints(questions)) if split == "random" else _groups(knowledge)
    return parts_from(groups, questions["folds"], split, fold)


def labelled_questions(knowledge: Knowledge, split: str, fold: int, wording: str) -> Asked:
    """The questions that have answers, in one wording, each with its `part` and `fingerprint`."""
    questions = knowledge["questions"]
    if wording != "original" and questions[WORDINGS[wording]].is_null().all():
        raise NothingToScore(f"This source has no {wording} wording.")
    questions = questions.with_columns(
        assign_parts(knowledge, split, fold), fingerprint=fingerprints(questions), text=WORDINGS[wording]
    )
    asked = Asked(questions, knowledge["links"].filter(wording=wording))
    return asked.filter((col("answers").list.len() > 0) & col("text").is_not_null())
