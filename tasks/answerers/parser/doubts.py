"""Reasons not to be sure of a reading, in plain words."""

import re
from itertools import groupby

import numpy as np
import polars as pl
from rapidfuzz import fuzz

from hyperqa.tasks.answerers.parser.matching import DIRECT, Match
from hyperqa.tasks.answerers.parser.readings import Reading, is_empty
from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.answerers.parser.tokens import MAX_WORDS, places_of
from hyperqa.tasks.language import units
from hyperqa.tasks.language.text import name_key
from hyperqa.tasks.language.words import FUNCTION
from hyperqa.tasks.programs import gaps, nodes
from hyperqa.tasks.programs.english import listed
from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.nodes import Code, relation_of
from hyperqa.tasks.programs.world import World

_MAX_NAMESAKES = 8  # that are tried one by one
_MAX_OFFERED = 4
_NEAR_NAME = 65  # percent alike
_GAPS = ("unknown", "n/a", "not known", "not available", "?", "-", "null", "tbd")
MANY_PHOTOS = re.compile(r"\b(photo|photograph|picture|pic|image)s\b", re.IGNORECASE)
_THIS_PHOTO = re.compile(
    r"\b((this|that) (photo|photograph|picture|image)\b|(in the (photo|picture|image)|on the (left|right))\W*$)",
    re.IGNORECASE,
)


def _unexplained(world: World, sheet: Sheet, reading: Reading) -> str | None:
    places = reading.unexplained
    if not places:
        return None
    runs = [[place for _, place in run] for _, run in groupby(enumerate(places), lambda pair: pair[1] - pair[0])]
    phrases = [sheet.said(run[0], run[-1]) for run in runs]
    said = listed([f'"{phrase}"' for phrase in phrases], "and")
    words = [sheet.tokens[place].word for place in places]
    if not all(words) or FUNCTION.intersection(words) or sheet.matches[:, places, :DIRECT].any():
        return f"No reading that fits the data accounts for {said}."
    if not (phrases[0][0].isupper() and places[0]):
        return f"The data has no relation, class or name that matches {said}."
    nearest = world.knowledge.names.nearest(phrases[0], _MAX_OFFERED)
    near = [name for name in nearest if fuzz.ratio(name_key(name), name_key(phrases[0])) >= _NEAR_NAME]
    return f"The data has nothing called {said}." + (f" The nearest names: {', '.join(near)}." if near else "")


def _uncalled(reading: Reading) -> str | None:
    if not reading.uncalled:
        return None
    return f"The likeliest reading uses {listed(reading.uncalled, 'and')}, which nothing in the question asks for."


def _says_nothing(world: World, sheet: Sheet, reading: Reading) -> str | None:
    """An answer that is the source's own word for a gap, or that only repeats the question's name."""
    result, program = reading.result, reading.program
    names = world.names(result) if isinstance(result, np.ndarray) and len(result) <= len(_GAPS) else []
    if names and all(name.lower() in _GAPS for name in names):
        return f'The data records this only as "{names[0]}".'
    if isinstance(program, nodes.Named) and name_key(world.name(program.codes[0])) in name_key(sheet.text):
        return "The question names this, but asks for nothing that the data has about it."
    return None


def _unnamed_faces(executor: Executor, reading: Reading) -> str | None:
    """A photo shows only the people who are known, so a count of them is no count of all who are in it."""
    world = executor.world
    counted: list[nodes.Things] = []
    for node in reading.program.walk() if world.photos else ():
        if isinstance(node, nodes.Count) and isinstance(node.source, nodes.Follow):
            counted += [node.source.source] if world.photos and node.source.step == world.photos.shows else []
        elif isinstance(node, nodes.Having | nodes.Extreme) and world.photos:
            counted += [node.source] if node.measure.legs == (nodes.Leg(world.photos.shows),) else []
    if not counted:
        return None
    unnamed = world.knowledge["faces"].filter(pl.col("entity").is_null(), pl.col("position").is_not_null())
    images = {image for photos in counted for image in world.names(executor.run(photos))}
    if not (found := images.intersection(unnamed["image"])):
        return None
    return f"People who have no name are not counted, and {min(found)} shows some."


def _told_apart(world: World, code: Code) -> str:
    name, entity = world.name(code), world.id_of(code)
    return name if entity == name else f"{name} [{entity}]"


def _namesakes(executor: Executor, sheet: Sheet, reading: Reading) -> str | None:
    """Where a name fits several things and the answer depends on which, ask."""
    for action in reading.parse.actions:
        name = sheet.name_of(action)
        if not name or not isinstance(name.item.node, nodes.Named) or len(name.item.node.codes) < 2:
            continue
        results: dict[Code, str] = {}
        for code in name.item.node.codes[:_MAX_NAMESAKES]:
            alone = sheet.menu.with_name(action, name.item._replace(node=nodes.Named((code,))))
            result = executor.run(alone.run(reading.parse.actions).program)
            results |= {} if is_empty(result) else {code: repr(result)}
        if len(set(results.values())) > 1:
            options = listed([_told_apart(executor.world, code) for code in list(results)[:_MAX_OFFERED]], "or")
            return f'Which is meant by "{sheet.said(name.mention.first, name.mention.last)}": {options}?'
    return None


def _foreign_unit(world: World, sheet: Sheet, reading: Reading) -> str | None:
    """An amount cannot be compared with values in another kind of unit, or in an unknown one that it is far from."""
    for before, action in zip(reading.parse.stacks, reading.parse.actions, strict=False):
        if action < sheet.menu.first_step or before[-1].form != "amount":
            continue
        quantity, text = before[-1].amounts[0]
        unit = world.units[relation_of(sheet.menu.step_of(action))]
        is_near = sheet.matches[action, places_of(quantity, sheet.tokens), Match.FITS].any()
        if not quantity.unit or quantity.unit.lower() in FUNCTION or (is_near and not unit):
            continue
        if units.is_unit(quantity.unit) and (not unit or units.convert(1, quantity.unit, unit) is None):
            return f"The data does not give this in a unit that {text} {quantity.unit} can be compared with."
    return None


def doubt(executor: Executor, sheet: Sheet, reading: Reading, has_image: bool) -> str | None:
    world = executor.world
    if sheet.is_cut:
        return f"The question is longer than the {MAX_WORDS} words that are read."
    is_of_one_photo = _THIS_PHOTO.search(sheet.text) and not MANY_PHOTOS.search(sheet.text)
    if is_of_one_photo and not (has_image or sheet.menu.people) and (world.photos or reading.unexplained):
        return "The question is about one photo, and none was given. Pass --image."
    return (
        _unexplained(world, sheet, reading)
        or _uncalled(reading)
        or gaps.gap(executor, reading.program)
        or _says_nothing(world, sheet, reading)
        or _unnamed_faces(executor, reading)
        or _namesakes(executor, sheet, reading)
        or _foreign_unit(world, sheet, reading)
    )


def what_is_known(world: World, sheet: Sheet) -> str:
    """A sentence on the thing that was asked about, or none."""
    mentions = [name.mention for name in sheet.names if not name.mention.ordinary and len(name.mention.codes) == 1]
    facts = gaps.known_about(world, mentions[0].codes[0]) if mentions else []
    forward = [fact for fact in facts if not fact[1].startswith("^")]
    by_relation = groupby(forward, lambda fact: fact[1])
    told = "; ".join(f"{relation}: {', '.join(fact[2] for fact in some)}" for relation, some in by_relation)
    return f" Of {forward[0][0]} it records {told}." if forward else ""
