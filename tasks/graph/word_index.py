"""Entities whose names share rare words with a question. Commonsense questions paraphrase what they are about."""

from functools import cache

import polars as pl
import Stemmer

from hyperqa.tasks.graph.names import FUNCTION_WORDS
from hyperqa.tasks.language.text import name_key

NEAREST = 12
MIN_COVERAGE = 0.3
MAX_NAMES_PER_WORD = 3000  # a commoner word tells names apart too little to be worth its join
col = pl.col


@cache
def _stemmer() -> Stemmer.Stemmer:
    return Stemmer.Stemmer("english")


def _stems(texts: pl.Series, numbers: pl.Series) -> pl.DataFrame:
    words = pl.DataFrame(
        [numbers, pl.Series("stem", [name_key(text) for text in texts.to_list()], pl.String).str.split(" ")]
    ).explode("stem")
    words = words.filter(~col("stem").is_in(FUNCTION_WORDS), col("stem") != "")
    distinct = words["stem"].unique().to_list()
    return words.with_columns(col("stem").replace(distinct, _stemmer().stemWords(distinct))).unique()


class WordIndex:
    def __init__(self, entities: pl.DataFrame) -> None:
        stems = _stems(entities["name"], entities["code"].alias("entity")).with_columns(names=pl.len().over("stem"))
        # Whole numbers, so that sums do not depend on the order in which they are taken.
        stems = stems.with_columns(weight=(1000 * (1 + len(entities) / col("names")).log()).cast(pl.Int64))
        self._stems = stems.with_columns(total=col("weight").sum().over("entity"))

    def overlap(self, questions: pl.DataFrame) -> pl.DataFrame:
        """(question, entity, shared, coverage): the weight of the words in common, and their share of the name's."""
        rows = _stems(questions["text"], questions["question"]).join(
            self._stems.filter(col("names") <= MAX_NAMES_PER_WORD), on="stem"
        )
        shared = col("weight").sum()
        return rows.group_by("question", "entity").agg(shared=shared / 1000, coverage=shared / col("total").first())

    def nearest(self, questions: pl.DataFrame) -> pl.DataFrame:
        parts = [pl.DataFrame(schema={"question": pl.Int32, "entity": pl.Int32, "score": pl.Float64})]
        for part in questions.iter_slices(1000):
            found = self.overlap(part).filter(col("coverage") >= MIN_COVERAGE)
            best = (
                found.sort(col("shared") * col("coverage"), "entity", descending=True)
                .group_by("question")
                .head(NEAREST)
            )
            parts.append(best.select("question", "entity", score="coverage"))
        return pl.concat(parts)
