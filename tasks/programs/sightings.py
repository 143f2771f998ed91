"""What an answer owes to looking at photos: how sure that look was, and the boxes."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.nodes import Code, Program, Step, Things, is_forward, opposite, relation_of
from hyperqa.tasks.programs.photos import Photos
from hyperqa.tasks.programs.proofs import Proof
from hyperqa.tasks.programs.results import proofs
from hyperqa.tasks.programs.world import World

# A face's score is a cosine, and no probability: a face is named only past a threshold that few strangers pass.
# This ramp is set by hand, and not fitted.
_COSINES, _CERTAINTIES = (0.3, 0.6), (0.85, 1.0)
_CORNERS = ("x1", "y1", "x2", "y2")
Fact = tuple[Code, Step, Code]  # with its forward step
Box = dict[str, Any]


def _photo_facts(world: World, proof: Proof) -> list[Fact]:
    found = []
    for path in proof:
        for start, step, end in zip(path[::2], path[1::2], path[2::2], strict=False):
            if not isinstance(step, str) and world.is_photo_step(step):
                found.append(
                    (int(start), step, int(end)) if is_forward(step) else (int(end), opposite(step), int(start))
                )
    return list(dict.fromkeys(found))


def _figures(photos: Photos, facts: list[Fact]) -> list[dict[str, Any]]:
    ends = dict.fromkeys(end for head, _, tail in facts for end in (head, tail))
    return [figure for figure in map(photos.figure, ends) if figure]


def _scores(world: World, photos: Photos, proof: Proof) -> Iterator[float]:
    facts = _photo_facts(world, proof)
    yield from (figure["score"] for figure in _figures(photos, facts))
    for head, step, tail in facts:
        if step == photos.depicts and tail < photos.first_code:  # who a figure is rests on their face
            head, step = int(world.ends(np.array([head]), photos.seen_in)[0]), photos.shows
        score = photos.fact_scores.get((head, relation_of(step), tail), 1.0)
        yield float(np.interp(score, _COSINES, _CERTAINTIES)) if step == photos.shows else score


def looks_at_photos(world: World, program: Program) -> bool:
    return any(world.is_photo_step(getattr(node, "step", 0)) for node in program.walk())


def confidence(executor: Executor, program: Program, answers: list[Code] | None) -> list[float]:
    """A factor for each answer's probability, in the order of `evidence`: 1 where it rests on no detection.

    A member takes the product of its faces', objects' and relations' scores; a number or a truth, its weakest chain's.
    """
    world = executor.world
    of_members = answers is not None and isinstance(program, Things)
    if not world.photos or not looks_at_photos(world, program):
        return [1.0] * (len(answers) if answers is not None and of_members else 1)
    found = proofs(executor, program, answers)
    if of_members:
        return [math.prod(_scores(world, world.photos, proof), start=1.0) for proof in found]
    return [min((math.prod(_scores(world, world.photos, [path]), start=1.0) for path in found[0]), default=1.0)]


def _boxes(world: World, photos: Photos, proof: Proof) -> list[Box]:
    facts = _photo_facts(world, proof)
    rows = [figure | {"name": figure["person_name"] or figure["name"]} for figure in _figures(photos, facts)]
    for photo, step, tail in facts:
        if step == photos.contains:
            rows += photos.figures.filter(image=world.name(photo), name=world.name(tail)).to_dicts()
        elif step == photos.shows:
            faces = photos.knowledge["faces"].filter(image=world.name(photo), entity=world.id_of(tail))
            rows += [face | {"name": world.name(tail)} for face in faces.to_dicts()]
    return [{key: row[key] for key in ("image", "name", *_CORNERS, "score")} for row in rows if row["x1"] is not None]


def boxes(executor: Executor, program: Program, answers: list[Code] | None) -> list[list[Box]]:
    """The faces and objects behind each answer, in the order of `evidence`: image, name, x1, y1, x2, y2 and score."""
    world = executor.world
    found = proofs(executor, program, answers)
    return [_boxes(world, world.photos, proof) if world.photos else [] for proof in found]
