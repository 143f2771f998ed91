"""From sheets and their programs to the network's batches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from hyperqa.models.batching import Batch
from hyperqa.models.parser import IMPOSSIBLE
from hyperqa.tasks.answerers.parser.features import ACTION_FEATURES, WORD_FEATURES
from hyperqa.tasks.answerers.parser.matching import Match
from hyperqa.tasks.answerers.parser.reader import Reader
from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.programs.actions import OPS, Stack
from hyperqa.tasks.programs.menu import Menu

VECTOR_SCALE = 4.0  # a unit vector's entries are too small beside the other inputs
_WORD_DROPOUT = 0.04
_CONTENT_DROPOUT = 0.25  # of the vectors of words that have no embedding, so that the matches carry their meaning


class Trace(NamedTuple):
    """A program, with the state before each action and the actions that were allowed."""

    actions: list[int]
    states: list[int]
    allowed: NDArray[np.bool_]
    prior: float = 0.0  # added to its log probability where it is one of several


class Lesson(NamedTuple):
    sheet: Sheet
    traces: list[Trace]


def trace(menu: Menu, actions: Sequence[int], prior: float = 0.0) -> Trace | None:
    """None if the types forbid the program. A `keep` that would change nothing is left out."""
    stack: Stack = ()
    taken, states, allowed = [], [], []
    for action in actions:
        possible = menu.allowed(stack)
        if possible[action]:
            taken.append(action)
            states.append(menu.state(stack))
            allowed.append(possible)
            stack = menu.apply(stack, action)
        elif not (stack and menu.first_keep <= action < menu.first_step and menu.apply(stack, action) == stack):
            return None
    return Trace(taken, states, np.array(allowed), prior)


class Batcher:
    """`words` and `items` number the stems and the schema's items that have embeddings."""

    def __init__(self, reader: Reader, words: dict[str, int], items: dict[str, int], device: torch.device) -> None:
        self.reader, self.words, self.device = reader, words, device
        names = reader.item_names()
        self._items = np.array([items.get(name, 0) for name in names])
        matcher = reader.matcher
        relations = matcher.item_vectors[: matcher.first_class] * (VECTOR_SCALE / 2)
        self._item_vectors = np.zeros((len(names), 2, relations.shape[1]), np.float32)
        self._item_vectors[1 : reader.schema.steps : 2, 0] = relations
        self._item_vectors[2 : reader.schema.steps : 2, 1] = relations

    def questions(self, sheets: Sequence[Sheet], noise: np.random.Generator | None = None) -> Batch:
        size = len(sheets)
        length = max(len(sheet.tokens) for sheet in sheets)
        width = max(sheet.menu.size for sheet in sheets)
        matcher = self.reader.matcher
        matches = np.zeros((size, width, length, len(Match)), np.float32)
        best_matches = np.zeros((size, length, len(Match)), np.float32)
        word_features = np.zeros((size, length, WORD_FEATURES), np.float32)
        word_vectors = np.zeros((size, length, matcher.vectors.dimension), np.float32)
        words = np.zeros((size, length), np.int64)
        action_features = np.zeros((size, width, ACTION_FEATURES), np.float32)
        item_rows = np.zeros((size, width), np.int64)
        for row, sheet in enumerate(sheets):
            actions, count = sheet.matches.shape[:2]
            matches[row, :actions, :count] = sheet.matches
            best_matches[row, :count] = sheet.matches.max(0)
            word_features[row, :count] = sheet.word_features
            action_features[row, :actions] = sheet.action_features
            item_rows[row, :actions] = sheet.item_rows
            for place, token in enumerate(sheet.tokens):
                if token.word:
                    word_vectors[row, place] = matcher.vector(token.word)
                    words[row, place] = self.words.get(token.stem, 0)
        if noise:
            draws = noise.random(words.shape)
            word_vectors[draws < np.where(words, _WORD_DROPOUT, _CONTENT_DROPOUT)] = 0
            words[draws < 3 * _WORD_DROPOUT] = 0
        used, item_rows = np.unique(item_rows, return_inverse=True)
        ops = np.zeros((1, width), np.int64)
        ops[0, : len(OPS)] = np.arange(1, len(OPS) + 1)
        return self._tensors(
            matches=matches,
            best_matches=best_matches,
            present=np.arange(length) < np.array([len(sheet.tokens) for sheet in sheets])[:, None],
            word_features=word_features,
            word_vectors=word_vectors * VECTOR_SCALE,
            words=words,
            action_features=action_features,
            ops=ops,
            item_rows=item_rows.reshape(size, width),
            items=self._items[used],
            item_vectors=self._item_vectors[used].reshape(len(used), -1),
        )

    def lessons(self, lessons: Sequence[Lesson], noise: np.random.Generator | None = None) -> Batch:
        traces = [trace for lesson in lessons for trace in lesson.traces]
        shape = (
            len(lessons),
            max(len(lesson.traces) for lesson in lessons),
            max(len(trace.actions) for trace in traces),
        )
        programs, states = np.full(shape, -1), np.zeros(shape, np.int64)
        allowed = np.zeros((*shape, max(lesson.sheet.menu.size for lesson in lessons)), bool)
        priors = np.full(shape[:2], IMPOSSIBLE, np.float32)
        for row, lesson in enumerate(lessons):
            for number, one in enumerate(lesson.traces):
                length, width = one.allowed.shape
                programs[row, number, :length] = one.actions
                states[row, number, :length] = one.states
                allowed[row, number, :length, :width] = one.allowed
                priors[row, number] = one.prior
        questions = self.questions([lesson.sheet for lesson in lessons], noise)
        return questions | self._tensors(programs=programs, states=states, allowed=allowed, priors=priors)

    def _tensors(self, **arrays: np.ndarray) -> Batch:
        return {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}
