"""How results are worded, taken from the training answers: "4 years" for a number, "Both" for a subset."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.models.pointer_inputs import TAG_VALUES
from hyperqa.tasks.language.text import answer_key

MIN_USES = 3
MAX_WORDS = 1000
MAX_FORMATS = 20
KINDS = ("entities", "number", "subset", "truth", "prior")
OUTCOME_TAGS = 7
_NUMBERED = re.compile(r"(\D*?)((?<!\w)-?\d+(?:,\d{3})*(?:\.\d+)?)(\D*)")


def split_number(answer: str) -> tuple[tuple[str, str], float] | None:
    """ "4 years" is the number 4 in the format ("", " years")."""
    match = _NUMBERED.fullmatch(answer)
    return ((match[1], match[3]), float(match[2].replace(",", ""))) if match else None


def spell(number: float) -> str:
    return f"{number:.6f}".rstrip("0").rstrip(".")


@dataclass(frozen=True)
class Outputs:
    """The ways to word a result. In order: the members' names, each number format, each word."""

    formats: list[tuple[str, str]]
    words: list[str]

    @classmethod
    def learn(cls, answers: pl.DataFrame) -> Self:
        """From (answer, reached): answers that walks mostly reach need no wording."""
        uses = answers.group_by("answer").agg(missed=(~pl.col("reached")).sum(), total=pl.len())
        uses = uses.filter(2 * pl.col("missed") > pl.col("total")).sort("missed", "answer", descending=[True, False])
        numbers: dict[tuple[str, str], Counter[float]] = {}
        for answer, missed, _ in uses.iter_rows():
            if split := split_number(answer):
                numbers.setdefault(split[0], Counter())[split[1]] += missed
        totals = {form: counted.total() for form, counted in numbers.items()}
        formats = sorted((form for form in totals if totals[form] >= MIN_USES), key=lambda form: -totals[form])
        formats = formats[:MAX_FORMATS]
        spellings: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for answer, missed, _ in uses.iter_rows():
            if not (split := split_number(answer)) or split[0] not in formats:
                counts[spellings.setdefault(answer_key(answer), answer)] += missed
        return cls(formats, [word for word, count in counts.most_common(MAX_WORDS) if count >= MIN_USES])

    def __len__(self) -> int:
        return 1 + len(self.formats) + len(self.words)

    def targets(self, answers: pl.DataFrame) -> pl.DataFrame:
        """For (question, answer): each question's `word`, `format` and `gold_number`, where it has them."""
        words = {answer_key(word): 1 + len(self.formats) + place for place, word in enumerate(self.words)}
        formats = {tuple(form): 1 + place for place, form in enumerate(self.formats)}
        rows = []
        for answer in answers["answer"].unique().to_list() if len(self) > 1 else []:
            form, number = split_number(answer) or (None, None)
            rows.append(
                (answer, words.get(answer_key(answer)), formats.get(form or ()), number if form in formats else None)
            )
        schema = {"answer": pl.String, "word": pl.Int32, "format": pl.Int32, "gold_number": pl.Float64}
        found = answers.join(pl.DataFrame(rows, schema=schema, orient="row"), on="answer").sort("answer")
        return found.group_by("question").agg(pl.col("word", "format", "gold_number").drop_nulls().first())

    def text(self, output: int, number: float) -> str:
        if output > len(self.formats):
            return self.words[output - 1 - len(self.formats)]
        before, after = self.formats[output - 1]
        return before + spell(number) + after

    def describe(self, outcomes: list[tuple[int, int, int]]) -> tuple[NDArray, NDArray]:
        """For each (kind, group size, mask): the tags that the model sees, and the outputs that can word it."""
        tags = np.zeros((len(outcomes), OUTCOME_TAGS), np.int64)
        allowed = np.zeros((len(outcomes), len(self)), bool)
        first_word = 1 + len(self.formats)
        for row, (code, size, mask) in enumerate(outcomes):
            kind = KINDS[code]
            count = mask.bit_count()
            allowed[row, 0] = kind == "subset" and count > 0 and size > 1
            allowed[row, 1:first_word] = kind in ("number", "subset")
            allowed[row, first_word:] = kind in ("subset", "truth", "prior")
            if kind == "subset":
                share = 0 if count == 0 else 1 if count == size else 2 if count == 1 else 3
                place = mask.bit_length() if share == 2 else 0
                exact = (1 << size) | mask if size <= 6 else 0
                tags[row] = (
                    code,
                    1 + share,
                    1 + share + 4 * min(size, 8),
                    1 + count,
                    place,
                    place and size + 1 - place,
                    exact,
                )
            else:  # true shares its tag with "all", and false with "none"; a number's mask says whether it is 1
                tags[row, :2] = code, 1 + mask if kind == "truth" else 5 + mask
        return tags.clip(max=TAG_VALUES - 1), allowed
