"""Programs as sequences of actions on a stack, so that a model can write one a step at a time and stay well typed.

"the longest river in Texas" is: name Texas, step ^flows through, keep river, mark, step length, greatest, end.
"""

from typing import Literal, NamedTuple

import numpy as np

from hyperqa.tasks.language import units
from hyperqa.tasks.language.quantities import Quantity, whole_years
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.nodes import Comparison, Leg, Node, Step, forward_step, is_forward, opposite, relation_of
from hyperqa.tasks.programs.schema import Kinds, Schema

Verb = Literal["op", "name", "amount", "all", "keep", "step"]
Action = tuple[Verb, int | str]

COMPARISONS: dict[str, Comparison] = {"equal": "=", "above": ">", "below": "<", "at_least": ">=", "at_most": "<="}
PLACES = ("left_1", "left_2", "left_3", "centre", "right_2", "right_1")
FORMATS = ("format_1", "format_2", "format_3")  # wordings of a number that answered questions have taught
CHOICES = ("greatest", "least", "most", "fewest", "mean_greatest", "mean_least")
OPS = (
    *("end", "any", "both", "either", "not", "others", "onward", "range", *COMPARISONS),
    *("mark", *CHOICES, "until", "top", "commonest", "rarest", "share"),
    *("count", "sum", "mean", "spread", "is_in", "all_in", "exists"),
    *("photo", *PLACES, "next_left", "next_right", "by_place", *FORMATS),
)
Form = Literal["set", "negated", "any", "amount", "bound", "measure", "result"]
FORMS: tuple[Form, ...] = ("set", "negated", "any", "amount", "bound", "measure", "result")
MAX_DEPTH = 4
MAX_LEGS = 3
MILLION = 1e6


class Amount(NamedTuple):
    quantity: Quantity
    text: str


class Item(NamedTuple):
    """One place on the stack.

    set: `node`. negated: all but `node`. any: whatever the next step starts from. amount: numbers or dates from the
    question. bound: `node` or `amounts`, to be compared with the values of `step`. measure: the set `node`, whose
    members are being followed along `legs`. result: a number or a truth, or a set in a taught `wording`.
    """

    form: Form
    node: Node | None = None
    kinds: Kinds = 0  # of the set, or of the end of the legs
    amounts: tuple[Amount, ...] = ()
    step: Step = 0
    legs: tuple[Leg, ...] = ()
    own_kinds: Kinds = 0  # of a set that is being measured
    wording: str = ""
    only: frozenset[Step] | None = None  # of the steps that its kinds have, those that a name may take

    @property
    def program(self) -> nodes.Program:
        assert isinstance(self.node, nodes.Things | nodes.Number | nodes.Truth)
        return self.node


Stack = tuple[Item, ...]


def means_millions(schema: Schema, quantity: Quantity, step: Step) -> bool:
    """Whether "3m" is three million: it is where the values run to millions, and are no lengths."""
    return quantity.unit.lower() == "m" and schema.world.values(step)[1].max(initial=0) >= MILLION


def spans_of(schema: Schema, amounts: tuple[Amount, ...], step: Step) -> nodes.Spans:
    """Amounts in the terms of a relation's values; of a count, where the step leads to none."""
    world = schema.world
    unit = world.units[relation_of(step)] if schema.is_measure(step) else None
    dated = schema.is_measure(step) and world.value_type(step) == "date"
    spans = []
    for quantity, _ in amounts:
        low, high = quantity.low, quantity.high
        if quantity.kind == "day":
            spans += [(year + low, year + high) for year in np.unique(np.floor(world.values(step)[1])).tolist()]
        elif dated and quantity.kind == "number":
            spans.append(whole_years(low, high))
        elif unit and quantity.unit and (converted := units.convert(low, quantity.unit, unit)) is not None:
            spans.append((converted, units.convert(high, quantity.unit, unit) or converted))
        elif schema.is_measure(step) and means_millions(schema, quantity, step):
            spans.append((low * MILLION, high * MILLION))
        else:
            spans.append((low, high))
    return nodes.Spans(tuple(spans), " or ".join(amount.text for amount in amounts))


def is_values(schema: Schema, item: Item) -> bool:
    return item.form == "set" and isinstance(item.node, nodes.Follow) and schema.is_measure(item.node.step)


def _things(item: Item) -> nodes.Things:
    assert isinstance(item.node, nodes.Things)
    return item.node


def _follow(item: Item) -> nodes.Follow:
    assert isinstance(item.node, nodes.Follow)
    return item.node


def _set(node: nodes.Things, kinds: Kinds) -> Item:
    return Item("set", node, kinds)


def _narrowed(measure: Item, things: nodes.Things, kinds: Kinds) -> Item:
    step, within = measure.legs[-1].step, measure.legs[-1].within
    leg = Leg(step, things if within is None else nodes.Both(within, things))
    return measure._replace(legs=(*measure.legs[:-1], leg), kinds=measure.kinds & kinds)


def _way_round(schema: Schema, top: Item, step: Step) -> Step:
    """Words cannot tell the two ways of a relation such as `spouse`. It goes forwards, unless only back has facts."""
    forward = forward_step(relation_of(step))
    if forward not in schema.mutual or not isinstance(top.node, nodes.Named):
        return forward if forward in schema.symmetric else step
    codes = np.array(top.node.codes, np.int32)
    has_facts = [schema.world.counts(codes, way).any() for way in (forward, opposite(forward))]
    is_typed = schema.after(top.kinds, forward)
    return opposite(forward) if has_facts == [False, True] or not is_typed else forward


def take_step(schema: Schema, top: Item, step: Step) -> Item:
    if top.form == "any":
        if schema.world.value_type(step) == "boolean" and not is_forward(step):
            return _set(nodes.Follow(nodes.Named(schema.flags(step, True)), step), schema.arrives[step])
        return _set(nodes.Reached(step), schema.arrives[step])
    if top.form == "measure":
        if top.step:  # `until` has asked for the other end of a span
            return top._replace(step=step, wording="span")
        return top._replace(legs=(*top.legs, Leg(step)), kinds=schema.after(top.kinds, step))
    if schema.is_measure(opposite(step)):
        return top._replace(form="bound", step=opposite(step), kinds=schema.arrives[step])
    step = _way_round(schema, top, step)
    return _set(nodes.Follow(_things(top), step), schema.after(top.kinds, step))


def keep_class(schema: Schema, top: Item, number: int) -> Item:
    members, kinds = nodes.Members(schema.classes[number]), schema.class_kinds[number]
    if top.form == "negated":
        return _set(nodes.Without(members, _things(top)), kinds)
    if not top.kinds & ~kinds and not top.kinds & 1:  # kind 0 is a mixture, which a class may only partly hold
        return top
    if top.form == "measure":
        return _narrowed(top, members, kinds)
    return _set(nodes.Both(_things(top), members), top.kinds & kinds)


def _both(left: Item, right: Item) -> Item:
    if left.form == "measure":
        return _narrowed(left, _things(right), right.kinds)
    if left.form == right.form == "negated":
        return Item("negated", nodes.Either(_things(left), _things(right)), left.kinds | right.kinds)
    if "negated" in (left.form, right.form):
        kept, removed = (right, left) if left.form == "negated" else (left, right)
        return _set(nodes.Without(_things(kept), _things(removed)), kept.kinds)
    return _set(nodes.Both(_things(left), _things(right)), left.kinds & right.kinds)


def _either(left: Item, right: Item) -> Item:
    if left.form == "amount":
        return left._replace(amounts=left.amounts + right.amounts)
    if isinstance(left.node, nodes.Pictured) and isinstance(right.node, nodes.Pictured):
        people = nodes.Pictured(
            left.node.codes + right.node.codes, left.node.places + right.node.places, left.node.out_of
        )
        return _set(people, left.kinds | right.kinds)
    return _set(nodes.Either(_things(left), _things(right)), left.kinds | right.kinds)


def _range(left: Item, right: Item) -> Item:
    first, last = sorted((left.amounts[0], right.amounts[0]), key=lambda amount: amount.quantity.low)
    quantity = last.quantity._replace(low=first.quantity.low, unit=last.quantity.unit or first.quantity.unit)
    return Item("amount", amounts=(Amount(quantity, f"from {first.text} to {last.text}"),))


def _negated(schema: Schema, top: Item) -> Item:
    node = top.node
    if not isinstance(node, nodes.Follow) or schema.world.value_type(node.step) != "boolean":
        return top._replace(form="negated")
    # Where the source records "no", a row that records nothing is not known to be either.
    if node.source == nodes.Named(schema.flags(node.step, True)) and (noes := schema.flags(node.step, False)):
        return _set(nodes.Follow(nodes.Named(noes), node.step), top.kinds)
    return top._replace(form="negated")


def topic_of(node: Node) -> nodes.Named | None:
    """The name from which a chain of steps starts."""
    while not isinstance(node, nodes.Named):
        below = getattr(node, "source", None) or getattr(node, "left", None)
        if isinstance(node, nodes.Compared) and isinstance(node.bound, nodes.Follow):
            below = node.bound
        if below is None:
            return None
        node = below
    return node


def _measure(schema: Schema, top: Item, op: str) -> nodes.Measure:
    if top.wording == "span":
        return nodes.Measure(top.legs, "span", top.step)
    if not schema.is_measure(top.legs[-1].step):
        return nodes.Measure(top.legs, "count")
    if op in ("greatest", "least"):
        return nodes.Measure(top.legs, "value")
    return nodes.Measure(top.legs, "mean" if op.startswith("mean") else "sum")


def _unary(schema: Schema, top: Item, op: str) -> Item:
    match op:
        case "not":
            return _negated(schema, top)
        case "others":
            return _set(nodes.Without(_things(top), topic_of(_things(top)) or nodes.Named(())), top.kinds)
        case "onward":
            return _set(nodes.Onward(_follow(top).source, _follow(top).step), schema.arrives[_follow(top).step])
        case "mark":
            return Item("measure", top.node, top.kinds, own_kinds=top.kinds)
        case "until":
            return top._replace(step=top.legs[0].step)
        case "commonest" | "rarest":
            reached = _follow(top._replace(node=top.node.left) if isinstance(top.node, nodes.Without) else top)
            back = Leg(opposite(reached.step), reached.source)
            return _set(nodes.Extreme(_things(top), nodes.Measure((back,), "count"), op == "commonest"), top.kinds)
        case "share":
            return Item("result", nodes.Share(_things(top), top.legs))
        case "count":
            return Item("result", nodes.Count(_things(top)))
        case "sum" | "mean":
            return Item("result", nodes.Total(_follow(top), "sum" if op == "sum" else "mean"))
        case "exists":
            return Item("result", nodes.Exists(_things(top)))
    if op in CHOICES:
        greatest = op in ("greatest", "most", "mean_greatest")
        return _set(nodes.Extreme(_things(top), _measure(schema, top, op), greatest), top.own_kinds)
    if op in COMPARISONS:
        bound = spans_of(schema, top.amounts, top.step) if top.amounts else top.node
        assert isinstance(bound, nodes.Spans | nodes.Follow | nodes.Total)
        return _set(nodes.Compared(top.step, COMPARISONS[op], bound), top.kinds)
    return top._replace(form="result", wording=op)


def _binary(schema: Schema, left: Item, right: Item, op: str) -> Item:
    match op:
        case "both":
            return _both(left, right)
        case "either":
            return _either(left, right)
        case "range":
            return _range(left, right)
        case "spread":
            return Item("result", nodes.Spread((_follow(left), _follow(right))))
        case "is_in" | "all_in":
            among = nodes.Without(_things(left), _things(right)) if right.form == "negated" else _things(right)
            return Item("result", nodes.IsIn(_things(left), among, op == "all_in"))
        case "top":
            assert isinstance(left.node, nodes.Extreme)
            place = right.amounts[0].quantity
            chosen = nodes.Extreme(
                left.node.source, left.node.measure, left.node.greatest, int(place.low), place.kind == "ordinal"
            )
            return _set(chosen, left.kinds)
    bound = spans_of(schema, right.amounts, left.legs[-1].step if left.wording != "span" else 0)
    return _set(nodes.Having(_things(left), _measure(schema, left, op), COMPARISONS[op], bound), left.own_kinds)


def _placed(photo: nodes.Pictured, places: list[int]) -> nodes.Pictured:
    people = [(code, place) for code, place in zip(photo.codes, photo.places, strict=True) if place in places]
    return nodes.Pictured(tuple(code for code, _ in people), tuple(place for _, place in people), photo.out_of)


def _in_photo(stack: Stack, op: str, people: Item) -> Stack:
    photo = people.node
    assert isinstance(photo, nodes.Pictured)
    if op == "photo":
        return (*stack, people)
    if op in PLACES:
        side, _, number = op.partition("_")
        place = (photo.out_of + 1) / 2 if side == "centre" else int(number)
        place = photo.out_of + 1 - place if side == "right" else place
        return (*stack, people._replace(node=_placed(photo, [int(place)] if place == int(place) else [])))
    named = getattr(stack[-1].node, "codes", ())
    offset = -1 if op == "next_left" else 1
    beside = [place + offset for code, place in zip(photo.codes, photo.places, strict=True) if code in named]
    return (*stack[:-1], people._replace(node=_placed(photo, beside)))


def operate(schema: Schema, stack: Stack, op: str, people: Item | None) -> Stack:
    """The stack after an op that `possible_ops` offered."""
    if op == "end":
        return stack
    if op == "any":
        return (*stack, Item("any"))
    if people and (op in PLACES or op in ("photo", "next_left", "next_right")):
        return _in_photo(stack, op, people)
    top = stack[-1]
    if op == "spread" and not (stack[1:] and is_values(schema, stack[-2])):
        return (*stack[:-1], Item("result", nodes.Spread((_follow(top),))))
    if op in ("both", "either", "range", "spread", "is_in", "all_in", "top") or top.form == "amount":
        return (*stack[:-2], _binary(schema, stack[-2], top, op))
    return (*stack[:-1], _unary(schema, top, op))
