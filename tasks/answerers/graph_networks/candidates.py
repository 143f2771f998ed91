"""The answers that a graph network chooses among, with the wrong ones in sets of decoys."""

import polars as pl

from hyperqa.models.graph_batches import DECOYS_PER_SET
from hyperqa.tasks.answerers.family import Asked
from hyperqa.tasks.answerers.graph_networks.graphs import Graphs
from hyperqa.tasks.graph.knowledge import keyed
from hyperqa.tasks.language.hashing import hashed

col = pl.col


def _with_keys(texts: pl.DataFrame) -> pl.DataFrame:
    return texts.with_columns(key=keyed(texts["text"]))


def _in_decoy_sets(rows: pl.DataFrame, closed: pl.DataFrame) -> pl.DataFrame:
    """The source's own sets where it has them, else threes in order."""
    decoys = closed.select("question", text="decoys").explode("text")
    decoys = decoys.with_columns(given=pl.int_range(pl.len()).over("question"))
    rows = rows.join(decoys.unique(["question", "text"], keep="first"), on=["question", "text"], how="left")
    # The order comes from the text alone, so a tie favours neither a place nor the right answer.
    texts = rows["text"].unique()
    rows = rows.sort("question", col("text").replace_strict(texts, hashed(texts)))
    wrong = (~col("gold")).cum_sum().over("question").cast(pl.Int64) - 1
    return rows.select("question", "text", "gold", set=pl.coalesce("given", wrong).clip(0) // DECOYS_PER_SET)


def candidates_of(asked: Asked, graphs: Graphs, common: list[str], *, open_ended: bool, training: bool) -> pl.DataFrame:
    """(question, text, gold, set): a question's choices or, with none, the `common` answers and its graph's names."""
    questions = asked.questions
    closed = questions.filter(col("choices").list.len() > 0, not open_ended)
    opened = questions.join(closed, on="question", how="anti").select("question")
    names = graphs.of_question.join(graphs.nodes, on="graph")["question", "text"]
    gold = questions.select("question", text="answers").explode("text").drop_nulls()
    offered = [
        closed.select("question", text="choices").explode("text"),
        opened.join(pl.DataFrame({"text": common}), how="cross"),
        names.join(opened, on="question", how="semi"),
        gold if training else gold.clear(),
    ]
    rows = _with_keys(pl.concat(offered)).unique(["question", "key"], keep="first")
    right = _with_keys(gold).select("question", "key", gold=True).unique()
    rows = rows.join(right, on=["question", "key"], how="left").with_columns(col("gold").fill_null(False))
    return _in_decoy_sets(rows, closed)
