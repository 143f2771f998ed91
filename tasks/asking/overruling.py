"""Putting a taught answer in the place of the model's."""

from typing import Any

import polars as pl

from hyperqa.tasks.answerers.family import ALTERNATIVES
from hyperqa.tasks.language.text import answer_key

Row = dict[str, Any]  # of `ranked_answers`
TAUGHT = "taught"  # the operator of an answer that only the user gave
col = pl.col


def _whole_set(row: Row) -> set[str]:
    """All the answers of the reading that an alternative belongs to."""
    return set(map(answer_key, row.get("whole_set") or [row["answer"]]))


def _taught_rows(own: list[Row], teaching: Row) -> list[Row]:
    """Where one of the model's readings gives just these answers, they keep it and its evidence."""
    wanted = {answer_key(answer): answer for answer in teaching["answers"]}
    found = [row for row in own if row["answer"] is not None]
    chosen = [row["answer"] for row in found if row["in_set"]]
    is_right = set(map(answer_key, chosen)) == wanted.keys()
    agreeing = {
        answer_key(row["answer"]): row
        for row in found
        if (is_right if row["in_set"] else _whole_set(row) == set(wanted))
    }
    first = next(iter(agreeing.values()), {})
    certain = {"probability": 1.0, "in_set": True, "unsure": False, "reason": None, "taught": teaching["teaching"]}
    bare = {"operator": TAUGHT, "reading": first.get("reading")}
    rows = [agreeing.get(key, bare | {"answer": answer}) | certain for key, answer in wanted.items()]
    query = f"SELECT unnest(answers) AS answer FROM taught WHERE teaching = {teaching['teaching']}"
    rows[0] |= {"sql": first.get("sql") or query, "named": own[0]["named"] if own else None}
    others = [row for row in found if answer_key(row["answer"]) not in wanted][:ALTERNATIVES]
    return rows + [row | {"in_set": False} | ({"whole_set": chosen} if row["in_set"] else {}) for row in others]


def overruled(answers: pl.DataFrame, teachings: dict[int, Row]) -> pl.DataFrame:
    """`teachings` are by question. The column `taught` holds the teaching's number."""
    answers = answers.with_columns(taught=pl.lit(None, pl.Int32))
    if not teachings:
        return answers
    rows = [
        row | {"question": question, "rank": rank}
        for question, teaching in teachings.items()
        for rank, row in enumerate(_taught_rows(answers.filter(question=question).to_dicts(), teaching))
    ]
    untaught = answers.filter(~col("question").is_in(list(teachings)))
    return pl.concat([untaught, pl.DataFrame(rows, answers.schema)]).sort("question", maintain_order=True)
