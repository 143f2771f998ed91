"""From a question's likeliest programs to its readings: each distinct result, with the chance that it is meant."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from hyperqa.tasks.answerers.parser.accounting import Account, Taught
from hyperqa.tasks.answerers.parser.beam import Parse
from hyperqa.tasks.answerers.parser.matching import Matcher
from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.answerers.parser.warrants import uncalled
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import Item
from hyperqa.tasks.programs.executor import Executor, Result

Calibration = tuple[float, float]  # the slope and the shift of Platt scaling
# Fitted on wordings written without sight of the grammar, about other knowledge bases: see docs/answering.md.
UNLIKE_PRACTICE: Calibration = (0.55, 0.35)
_CERTAIN = 1e-4
# In log probability.
UNEXPLAINED_WORD = 2.5
UNCALLED_OP = 3.0
WRONG_TWIN = 4.0  # more, for a relation that is named to the letter and not used
EMPTY_RESULT = 1.0
LARGE_EMPTY_RESULT = 8.0  # in a large schema, an empty result mostly means a twin of the relation that was meant
_CHANCE_MATCHES = 0.4  # and to match a word there counts for this much
_NEGLIGIBLE = 6.0


@dataclass
class Reading:
    parse: Parse
    unexplained: list[int]
    uncalled: list[str]
    result: Result = None
    score: float = 0.0
    share: float = 0.0  # of all readings' weight, with those that give the same result

    @property
    def item(self) -> Item:
        return self.parse.stacks[-1][-1]

    @property
    def program(self) -> nodes.Program:
        return self.item.program


def signals(reading: Reading) -> list[float]:
    share = min(max(reading.share, _CERTAIN), 1 - _CERTAIN)
    return [math.log(share / (1 - share)), 1.0]


def chance(reading: Reading, calibration: Calibration) -> float:
    return 0.5 + 0.5 * math.tanh(float(np.dot(signals(reading), calibration)) / 2)


def is_empty(result: Result) -> bool:
    return result is None or (isinstance(result, np.ndarray) and not len(result))


def _has_empty_part(executor: Executor, parse: Parse, result: Result) -> bool:
    """A count of nothing, or a "no" about nothing, is as suspect as an empty list."""
    program = parse.stacks[-1][-1].node
    inner = (
        program.source
        if isinstance(program, nodes.Count)
        else program.among
        if isinstance(program, nodes.IsIn)
        else None
    )
    return is_empty(result) or (inner is not None and is_empty(executor.run(inner)))


def readings(
    matcher: Matcher,
    executor: Executor,
    sheet: Sheet,
    parses: list[Parse],
    taught: Taught,
    empty_cost: float = EMPTY_RESULT,
) -> list[Reading]:
    """The best program for each result, likeliest first."""
    found: list[Reading] = []
    is_large = matcher.schema.is_large
    word_cost = UNEXPLAINED_WORD * (_CHANCE_MATCHES if is_large else 1)
    empty_cost = max(empty_cost, LARGE_EMPTY_RESULT * is_large)
    for parse in parses:
        if found and parse.score < max(reading.score for reading in found) - _NEGLIGIBLE - empty_cost:
            break
        account = Account(matcher, sheet, parse, taught)
        reading = Reading(parse, account.unexplained(), uncalled(account))
        reading.score = parse.score - word_cost * len(reading.unexplained) - UNCALLED_OP * len(reading.uncalled)
        reading.score -= WRONG_TWIN * sum(map(account.lacks_own_step, reading.unexplained))
        found.append(reading)
    best = max((reading.score for reading in found), default=0)
    found = [reading for reading in found if reading.score > best - _NEGLIGIBLE - empty_cost]
    for reading in found:
        reading.result = executor.run(reading.program)
        reading.score -= empty_cost * _has_empty_part(executor, reading.parse, reading.result)
    total = sum(math.exp(reading.score - best) for reading in found)
    by_result: dict[Hashable, Reading] = {}
    for reading in sorted(found, key=lambda reading: -reading.score):
        result = reading.result
        key = result.astype(np.int32).tobytes() if isinstance(result, np.ndarray) else repr(result)
        first = by_result.setdefault((key, reading.item.wording), reading)
        first.share += math.exp(reading.score - best) / total
    return sorted(by_result.values(), key=lambda reading: -reading.share)
