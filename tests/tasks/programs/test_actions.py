"""Whatever the menu allows, and whatever practice asks, is a program that runs and can be shown."""

from random import Random

import duckdb
import numpy as np
import pytest
from library import library
from worlds import answers, built, first_column

from helpers import ROOT
from hyperqa.tasks.answerers.parser.practising import lesson_of
from hyperqa.tasks.answerers.parser.setting import Learned, Setting
from hyperqa.tasks.language.vectors import default_vectors
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import FORMATS, OPS
from hyperqa.tasks.programs.english import reading
from hyperqa.tasks.programs.evidence import evidence
from hyperqa.tasks.programs.gaps import gap
from hyperqa.tasks.programs.menu import END, STATES
from hyperqa.tasks.programs.practice.questions import Questions
from hyperqa.tasks.programs.sql import sql
from hyperqa.warehouse import connect

DRAWS, WALKS, MOST_ACTIONS = 350, 3000, 12
VIEWS = ("facts", "entities", "classes", "places", "photos", "scene_objects", "scene_relations")
TEXTS = {
    "library": "Anna Lund, Oslo, mystery or Salt Harbour: 300, 2, 3 km, 1960, March 1970, 4 May or the second?",
    "sample": "Marie Curie, Paris, Niels Bohr or physicist: 2, 1900, the 1880s or the third?",
}


@pytest.fixture(scope="module", params=TEXTS)
def case(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("actions")
    source = library(folder / "source") if request.param == "library" else ROOT / "tasks/sample"
    setting = Setting(built(source, folder / "w"), Learned([], []), default_vectors())
    with connect(folder / "w") as views, duckdb.connect(config={"threads": 1}) as copies:
        for view in VIEWS:  # tables, since opening the views' files would take most of each query's time
            copies.from_arrow(views.sql(f"FROM {view}").to_arrow_table()).create(view)
        yield setting, copies, TEXTS[request.param]


def check(setting, tables, program):
    world, executor = setting.world, setting.executor
    assert isinstance(program, nodes.Program)
    assert first_column(tables.execute(sql(world, program)).fetchall()) == answers(executor, program), program
    assert reading(world, program)
    assert gap(executor, program) or executor.run(program) is not None, program
    result = executor.run(program)
    assert evidence(executor, program, result[:3].tolist() if isinstance(result, np.ndarray) and len(result) else None)


def pictured(setting):
    return setting.world.knowledge["places"]["entity"].unique().sort().to_numpy()


def test_every_practice_question_is_well_typed_and_runs(case):
    setting, tables, _ = case
    kinds = np.unique(setting.vocabulary.schema.kind_of[pictured(setting)]).tolist()
    questions = Questions(setting.vocabulary, Random(0), kinds)
    drawn = list(filter(None, (questions.draw() for _ in range(DRAWS))))
    lessons = list(filter(None, (lesson_of(setting.reader, practice) for practice in drawn)))
    assert len(lessons) > 0.9 * len(drawn) > 0.6 * DRAWS
    assert len({lesson.sheet.wording for lesson in lessons}) > 0.8 * len(lessons)
    for lesson in lessons:
        menu, stack = lesson.sheet.menu, ()
        assert not set("{}[]|") & set(lesson.sheet.text)  # the grammar's own marks
        for action in lesson.traces[0].actions:
            assert menu.allowed(stack)[action], lesson.sheet.text
            stack = menu.apply(stack, action)
        assert action == END and len(stack) == 1
        check(setting, tables, stack[0].node)


def random_actions(menu, rng):
    """Allowed actions up to an `end`, or None. Ops come oftener than by chance, since few are open at a time."""
    stack, taken = (), []
    while len(taken) < MOST_ACTIONS and (allowed := np.flatnonzero(menu.allowed(stack)).tolist()):
        assert 0 <= menu.state(stack) < STATES
        ops = [action for action in allowed if action < menu.first_name]
        steps = [action for action in allowed if action >= menu.first_step]
        taken.append(rng.choice(rng.choice([group for group in (allowed, ops * bool(stack), steps) if group])))
        stack = menu.apply(stack, taken[-1])
        if taken[-1] == END:
            return taken
    return None


def test_any_sequence_that_the_menu_allows_runs(case):
    setting, tables, text = case
    codes = tuple(pictured(setting)[:3].tolist())
    menu = setting.reader.read(text, nodes.Pictured(codes, (1, 2, 3), 3) if codes else None).menu
    rng = Random(0)
    sequences = sorted({tuple(taken) for _ in range(WALKS) if (taken := random_actions(menu, rng))})
    used = {action for taken in sequences for action in taken if action < menu.first_name}
    assert len(sequences) > 100 and len(used) > (len(OPS) - len(FORMATS)) / 3
    for taken in sequences:
        check(setting, tables, menu.run(list(taken)).node)
