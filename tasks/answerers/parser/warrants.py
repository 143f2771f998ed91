"""The other side of accounting: whether some word of the question calls for each part of a program."""

import numpy as np

from hyperqa.tasks.answerers.parser.accounting import ALIKE, Account
from hyperqa.tasks.answerers.parser.matching import DIRECT, Match
from hyperqa.tasks.language.words import AUXILIARIES, CUES
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import CHOICES, Item
from hyperqa.tasks.programs.nodes import is_forward, opposite, relation_of

_BY_DEGREE = {"above", "below", "at_least", "at_most", "greatest", "least", "most", "fewest", "spread", "not"}
_NEED_A_WORD = {*_BY_DEGREE, *CHOICES, "commonest", "rarest", "count", "sum", "mean", "share", "onward"}
_TRUTH_OPS = {"is_in", "all_in", "exists", "share"}
_ASKING = {"what", "which", "who", "whom", "whose", "when", "where", "how"}
_REQUESTS = ("can", "could", "would", "do", "will", "may")
_USUAL = 0.3  # of the edges of the commonest way between two kinds
_NAMING = [Match.NOUN, Match.VERB, Match.UNIT, Match.PART]


def _called(account: Account) -> set[str]:
    """The ops, traits and relations that the question's words call for."""
    words = {token.stem for token in account.sheet.tokens}
    called = {trait for word in words for trait in CUES.get(word, ())}
    called |= {use.removeprefix("op ") for word in words for use in account.taught.get(word, ())}
    if account.matches[:, [Match.HIGH, Match.LOW]].any():
        called |= _BY_DEGREE
    if words & {"by", "up", "from"}:
        called |= {"at_least", "at_most"}
    if "when" in words:
        called.add("dated")
    if words & {"who", "whom", "where", "person"}:
        called.add("asked")
    return called


def _is_idle(account: Account, action: int, before: Item) -> bool:
    """Whether a step tests for a relation that is followed anyway, or rests on an adjective that suits another."""
    menu, matches, schema = account.sheet.menu, account.sheet.matches, account.schema
    if before.form == "any":
        return account.actions.count(action) > 1 and "not" not in account.traits
    by_adjective = [Match.HIGH, Match.LOW]
    degree = matches[action][:, by_adjective].max()
    is_named = matches[action][:, _NAMING].any(1).sum() >= account.actions.count(action)
    if not degree or before.form == "amount" or is_named:
        return False
    if before.form != "measure" and account.actions.count(action) > 1:  # it is the other use that may be idle
        return False
    rivals = schema.steps_from(before.kinds)[menu.steps] & schema.to_values[menu.steps]
    return bool(matches[menu.first_step :][rivals][:, :, by_adjective].max(initial=0) > degree)


def _is_said(account: Account, action: int) -> bool:
    matches = account.sheet.matches[action]
    alike = np.flatnonzero(matches[:, Match.LIKE] >= ALIKE)
    is_guessed = any(not account.matcher.is_known(account.sheet.tokens[place].stem) for place in alike)
    return is_guessed or bool(matches[:, :DIRECT].any())


def _goes_unsaid(account: Account, action: int, before: Item, after: Item, called: set[str]) -> bool:
    """A step needs no word if it is the usual way between two kinds, or if a number calls for it."""
    schema, step, matches = account.schema, account.steps[action], account.sheet.matches[action]
    is_usual = bool(schema.usual[step] > _USUAL)
    if before.form == "any":
        return is_usual and any(
            account.is_own_name(place, Match.CLASS) for place in np.flatnonzero(matches[:, Match.NEAR]).tolist()
        )
    if before.form == "amount":
        return bool(matches[:, Match.FITS].any())
    if schema.to_values[step]:
        is_only_measure = before.form == "measure" and (schema.steps_from(before.kinds) & schema.to_values).sum() == 1
        is_ranked = bool(called & {"dated", "greatest", "least", "above", "below", "spread"})
        return is_ranked and bool(schema.dated[step] or is_only_measure)
    if before.form == "set" and after.kinds == before.kinds and before.kinds & schema.entity_kinds:
        return bool(matches[:, Match.LINK].any())
    is_only_way = isinstance(before.node, nodes.Named) and bool(matches[:, Match.FITS].any())
    is_hinted = bool(matches[:, Match.ARRIVES].any()) or "asked" in called
    if isinstance(before.node, nodes.Follow) and before.node.step == opposite(step) and not is_hinted:
        return False  # it only undoes the last
    if after is account.result and is_forward(step) and not is_hinted:
        return False
    return bool(schema.from_values[step]) or is_usual or is_only_way


def _uncalled_steps(account: Account, called: set[str]) -> list[str]:
    uncalled = []
    for action, before, after in zip(account.actions[1:], account.items, account.items[1:], strict=False):
        if action not in account.steps:
            continue
        relation = relation_of(account.steps[action])
        is_silent = account.steps[action] in account.matcher.vocabulary.silent
        if is_silent or account.schema.world.relations[relation] in called:
            continue
        is_warranted = _is_said(account, action) or _goes_unsaid(account, action, before, after, called)
        if not is_warranted or _is_idle(account, action, before):
            uncalled.append(f'"{account.matcher.terms[relation].name}"')
    return uncalled


def _wrong_shape(account: Account, called: set[str]) -> list[str]:
    """A question that opens with "is" or "did" wants yes or no, and no other does."""
    words = [token.word for token in account.sheet.tokens]
    if isinstance(account.result.node, nodes.Truth):
        may_be_polar = not AUXILIARIES.isdisjoint(words[:3]) and _ASKING.isdisjoint(words[:2])
        is_called = may_be_polar or {"whether", "if", "true", "any"}.intersection(words) or called & _TRUTH_OPS
        return [] if is_called else ["a yes or no"]
    is_request = words[0] in _REQUESTS and words[1:2] in (["you"], ["i"])
    return ["a list"] if words[0] in AUXILIARIES and not is_request and "or" not in words else []


def _or_for_and(account: Account) -> list[str]:
    """Where a thing can have several, "with Ann and Bob" means both, and not either."""
    if any(token.word == "or" for token in account.sheet.tokens):
        return []
    steps = [item.node for item in account.items if isinstance(item.node, nodes.Follow)]
    back = [node.step for node in steps if isinstance(node.source, nodes.Either) and not is_forward(node.step)]
    return [] if all(account.schema.single[opposite(step)] for step in back) else ['"or"']


def _misplaced_scene(account: Account) -> list[str]:
    """A scene's relation joins two things that the question names, so a program may not leave one of them open."""
    scene_steps = account.matcher.vocabulary.scene_steps
    reached = [item.node.step for item in account.items if isinstance(item.node, nodes.Reached)]
    return ["anything in any photo"] if scene_steps.intersection(reached) else []


def uncalled(account: Account) -> list[str]:
    """The ops and relations that no word calls for, and that the model therefore made up."""
    called = _called(account)
    ops = [op.replace("_", " ") for op in sorted((account.traits & _NEED_A_WORD) - called)]
    return (
        ops
        + _uncalled_steps(account, called)
        + _wrong_shape(account, called)
        + _or_for_and(account)
        + _misplaced_scene(account)
    )
