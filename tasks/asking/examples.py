"""A few plain questions about a knowledge base that a model answers surely."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest

import polars as pl

from hyperqa.tasks.asking.answering import Answerer, Question
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.programs.phrasing import agreeing, phrasing, plural, quantity_words

EXAMPLES = 6
_RELATIONS = 8
_OF_THE_SOURCE = 20
_LONGEST = 80


def _about(relation: dict, head: str, tail: str) -> Iterator[str]:
    kind = relation["value_type"]
    said = phrasing(relation["relation"], kind != "entity")
    # A class that the build could only describe, such as "thing with release year", reads badly.
    heads = next((plural(name) for name in relation["head_classes"] or [] if " with " not in name), None)
    if said.form == "noun" and kind != "boolean":
        yield f"What is the {said.words} of {head}?"
    if not heads:
        return
    if kind in ("number", "date") and quantity_words(said, kind) == said.words:
        yield f"Which of the {heads} has the {'earliest' if kind == 'date' else 'greatest'} {said.words}?"
    elif kind == "entity":
        clauses = {"noun": f"have the {said.words}", "verb": agreeing(said.words, True), "state": f"are {said.words}"}
        yield f"{'How many' if said.form == 'noun' else 'Which'} {heads} {clauses[said.form]} {tail}?"


def _worded(knowledge: Knowledge) -> list[str]:
    """About the commonest relations, each by one of its facts. The kinds of question take turns."""
    relations = knowledge["relations"].filter(pl.col("facts") > 0).sort("facts", "code", descending=[True, False])
    by_opening = defaultdict(list)
    for number, relation in enumerate(relations.head(_RELATIONS).iter_rows(named=True)):
        facts = knowledge["facts"].filter(relation=relation["code"])
        fact = facts.row(number * len(facts) // _RELATIONS, named=True)
        for question in _about(relation, *knowledge.name_of([fact["head"], fact["tail"]])):
            by_opening[tuple(question.split()[:2])].append(question)
    return [question for turn in zip_longest(*by_opening.values()) for question in turn if question]


def example_questions(model: Answerer) -> list[str]:
    """The source's own questions stand in where the model is unsure of those that are worded here."""
    own = model.knowledge["questions"].filter(pl.col("image").is_null())["text"]
    spread = own.gather_every(len(own) // _OF_THE_SOURCE + 1)
    texts = [text for text in dict.fromkeys([*_worded(model.knowledge), *spread]) if len(text) <= _LONGEST]
    replies = model.ask_many([Question(text) for text in texts])
    return [reply["question"] for reply in replies if isinstance(reply, dict) and not reply["unsure"]][:EXAMPLES]
