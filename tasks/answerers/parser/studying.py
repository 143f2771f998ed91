"""A first reading of the answered questions: how they word results, and what thresholds they imply."""

import numpy as np
import polars as pl

from hyperqa.tasks.answerers.family import Asked
from hyperqa.tasks.answerers.parser.gold import examples
from hyperqa.tasks.answerers.parser.searching import Group, Searcher, grouped, kinds_of_answer
from hyperqa.tasks.answerers.parser.setting import Setting
from hyperqa.tasks.answerers.parser.wordings import TRUTHS, Wordings

MAX_ANSWERED = 2600  # questions that are learned from
MAX_PER_WORDING = 120
MIN_FOR_THRESHOLD = 30
MAX_FOR_THRESHOLD = 2000


def spread_sample(asked: Asked, wordings: list[str], most: int, seed: int) -> Asked:
    """At most so many questions, taking the same number of each wording where there are enough."""
    frame = pl.DataFrame({"wording": wordings}, {"wording": pl.String})
    turn = frame.select(pl.int_range(pl.len()).shuffle(seed).over("wording")).to_series()
    order = (turn + pl.Series(np.random.default_rng(seed).random(len(turn)))).rank("ordinal")
    return asked.filter((order <= most) & (turn < MAX_PER_WORDING))


def _threshold(setting: Setting, searcher: Searcher, group: Group, train: Asked, wordings: list[str]) -> float | None:
    if len(group) < MIN_FOR_THRESHOLD or kinds_of_answer(group) != {"word"} or searcher.threshold(group) is None:
        return None
    # The value is only as sharp as the questions are many, so look at more of them.
    row = train.questions["text"].index_of(group[0].sheet.text)
    if row is None:
        return searcher.threshold(group)
    alike = train.filter(pl.Series(wordings) == wordings[row]).filter(pl.col("question") < MAX_FOR_THRESHOLD)
    return searcher.threshold(examples(setting.reader, alike))


def study(setting: Setting, train: Asked, hops: int, seed: int) -> tuple[Searcher, list[Group]]:
    """Fill in `setting.learned`, and give the questions by wording."""
    learned = setting.learned
    wordings = train.masked_wordings()
    sample = spread_sample(train, wordings, MAX_ANSWERED, seed)
    read = examples(setting.reader, sample)
    learned.wordings = Wordings.of([one.answers[0] for one in read if not len(one.codes) or one.word in TRUTHS])
    searcher = Searcher(setting.executor, learned.wordings, hops)
    groups = grouped(read)
    searcher.learn_words(groups)
    thresholds = (_threshold(setting, searcher, group, train, wordings) for group in groups)
    learned.thresholds = sorted({value for value in thresholds if value is not None})
    setting.refresh()
    if learned.thresholds or learned.wordings.ops():  # these are on every menu from now on
        groups = grouped(examples(setting.reader, sample))
    if learned.thresholds:
        searcher.learn_words(groups)
    return searcher, groups
