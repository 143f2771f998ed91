"""Practice questions as lessons, read just as a user's question would be."""

from collections.abc import Iterator
from random import Random

from hyperqa.tasks.answerers.parser.batches import Lesson, trace
from hyperqa.tasks.answerers.parser.reader import Reader
from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import Action
from hyperqa.tasks.programs.practice.questions import Mark, Practice, Questions

_MAX_MISSES = 300  # in a row, after which a schema has nothing to practise on
_LOWER_CASE = 0.35


def _located(sheet: Sheet, mark: Mark) -> int:
    """The place among the menu's names, or its amounts, of one that the question's text marks."""
    if mark.code is None:
        spans = [(quantity.start, quantity.end) for quantity, _ in sheet.menu.amounts]
    else:
        spans = [
            (sheet.tokens[name.mention.first].start, sheet.tokens[name.mention.last].end)
            if mark.code in name.mention.codes
            else (0, 0)
            for name in sheet.names
        ]
    overlaps = [min(end, mark.end) - max(start, mark.start) for start, end in spans]
    if max(overlaps) <= 0:
        raise ValueError("The name or amount was not found.")
    return overlaps.index(max(overlaps))


def lesson_of(reader: Reader, practice: Practice, lower: bool = False) -> Lesson | None:
    """None where the reader does not find what the question was made of."""
    count = len(practice.pictured)
    people = nodes.Pictured(tuple(practice.pictured), tuple(range(1, count + 1)), count) if count else None
    text = practice.text.lower() if lower and practice.text.isascii() else practice.text
    sheet = reader.read(text, people, needed=[int(step) for verb, step in practice.actions if verb == "step"])

    def number(action: Action) -> int:
        verb, argument = action
        if verb in ("name", "amount"):
            return sheet.menu.number((verb, _located(sheet, practice.marks[int(argument)])))
        return sheet.menu.number(action)

    try:
        actions = list(map(number, practice.actions))
    except (ValueError, KeyError):
        return None
    traced = trace(sheet.menu, actions)
    return Lesson(sheet, [traced]) if traced else None


def lessons(reader: Reader, questions: Questions, rng: Random) -> Iterator[Lesson]:
    misses = 0
    while misses < _MAX_MISSES:
        practice = questions.draw()
        lesson = practice and lesson_of(reader, practice, rng.random() < _LOWER_CASE)
        misses = 0 if lesson else misses + 1
        if lesson:
            yield lesson
