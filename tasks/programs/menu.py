"""The actions that are open to one question, numbered, and which of them the types allow at each point."""

from collections.abc import Sequence
from copy import copy

import numpy as np
from numpy.typing import NDArray

from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import (
    COMPARISONS,
    FORMATS,
    FORMS,
    MAX_DEPTH,
    MAX_LEGS,
    OPS,
    PLACES,
    Action,
    Amount,
    Item,
    Stack,
    is_values,
    keep_class,
    operate,
    take_step,
    topic_of,
)
from hyperqa.tasks.programs.nodes import Step, opposite
from hyperqa.tasks.programs.schema import Schema

Flags = NDArray[np.bool_]
OP_NUMBERS = {op: number for number, op in enumerate(OPS)}
END = OP_NUMBERS["end"]
STATES = (len(FORMS) + 2) ** 2 * (MAX_DEPTH + 1)
_SETS = ("set", "negated")


def _measure_ops(schema: Schema, top: Item) -> list[str]:
    if top.wording == "span":
        return ["greatest", "least"]
    if not top.legs or top.step:
        return []
    if not schema.is_measure(top.legs[-1].step):
        return ["most", "fewest", "share"]
    if schema.world.value_type(top.legs[-1].step) == "date":
        return ["greatest", "least", "share"] + ["until"] * (len(top.legs) == 1)
    summed = ["most", "fewest", "mean_greatest", "mean_least"]
    return ["greatest", "least", "share"] + (summed if top.legs[1:] else [])


def _amount_ops(top: Item, below: Item) -> list[str]:
    quantity = top.amounts[0].quantity
    if below.form == "amount":
        return ["either", "range"]
    if below.form == "measure" and below.legs and quantity.kind == "number":
        return list(COMPARISONS) if not below.step or below.wording == "span" else []
    is_place = quantity.kind in ("number", "ordinal") and quantity.low >= 1 and quantity.low % 1 == 0
    return ["top"] if is_place and below.form == "set" and isinstance(below.node, nodes.Extreme) else []


def _set_ops(schema: Schema, top: Item, alone: bool) -> list[str]:
    node = top.node
    if is_values(schema, top):
        assert isinstance(node, nodes.Follow)
        sums = ["sum", "mean"] if schema.world.value_type(node.step) == "number" else ["mean"]
        return sums + (["spread", "count", "commonest", "rarest", "mark", "end"] if alone else [])
    ops = ["not", "mark"] + (["count", "exists", "end"] if alone else [])
    if isinstance(node, nodes.Follow):
        ops += ["commonest", "rarest"]
        ops += ["onward"] * bool(top.kinds & schema.leaves[node.step])
    if isinstance(node, nodes.Without) and isinstance(node.left, nodes.Follow) and isinstance(node.right, nodes.Named):
        ops.append("commonest")
    if not isinstance(node, nodes.Named | nodes.Without) and node and (topic := topic_of(node)) and topic.codes:
        ops += ["others"] * bool(top.kinds >> int(schema.kind_of[topic.codes[0]]) & 1)
    return ops


def _pair_ops(schema: Schema, top: Item, below: Item, depth: int) -> list[str]:
    if is_values(schema, top):
        return ["spread"] if depth == 2 and is_values(schema, below) else []
    overlap = top.kinds & below.kinds
    if below.form == "measure":
        return ["both"] if overlap and below.legs and top.form == "set" and not below.step else []
    if below.form not in _SETS:
        return []
    ops = ["both"] * bool(overlap)
    if below.form == top.form == "set" and (overlap or isinstance(top.node, nodes.Named | nodes.Pictured)):
        ops.append("either")
    can_test = overlap or isinstance(top.node, nodes.Members)  # a thing may be asked to be of any class
    return ops + (["is_in", "all_in"] if can_test and depth == 2 and below.form == "set" else [])


def possible_ops(schema: Schema, stack: Stack) -> list[str]:
    """Of the ops that only rework the stack."""
    if not stack:
        return []
    top, alone = stack[-1], len(stack) == 1
    match top.form:
        case "result":
            return ["end"] if alone else []
        case "bound":
            return list(COMPARISONS)
        case "measure":
            return [op for op in _measure_ops(schema, top) if alone or op != "share"]
        case "amount":
            return [] if alone else _amount_ops(top, stack[-2])
        case "any":
            return []
    ops = _set_ops(schema, top, alone) if top.form == "set" else []
    return ops if alone else ops + _pair_ops(schema, top, stack[-2], len(stack))


class Menu:
    """In order: the ops, the names, the amounts, all of each class, keeping to each class, and the steps."""

    def __init__(
        self,
        schema: Schema,
        names: list[Item],
        amounts: list[Amount],
        classes: list[int],
        steps: list[Step],
        people: Item | None = None,
        wordings: tuple[str, ...] = (),
    ) -> None:
        self.schema, self.names, self.amounts, self.people, self.wordings = schema, names, amounts, people, wordings
        self.classes, self.steps = classes, np.array(steps, np.int64)
        self.first_name = len(OPS)
        self.first_amount = self.first_name + len(names)
        self.first_all = self.first_amount + len(amounts)
        self.first_keep = self.first_all + len(classes)
        self.first_step = self.first_keep + len(classes)
        self.size = self.first_step + len(steps)
        self._class_kinds = [schema.class_kinds[number] for number in classes]
        self._to_values = schema.to_values[self.steps]
        self._from_values = schema.from_values[self.steps]
        self._dated = schema.dated[self.steps]

    def action(self, number: int) -> Action:
        if number < self.first_name:
            return "op", OPS[number]
        if number < self.first_amount:
            return "name", number - self.first_name
        if number < self.first_all:
            return "amount", number - self.first_amount
        if number < self.first_keep:
            return "all", self.classes[number - self.first_all]
        if number < self.first_step:
            return "keep", self.classes[number - self.first_keep]
        return "step", self.step_of(number)

    def step_of(self, number: int) -> Step:
        return int(self.steps[number - self.first_step])

    def with_name(self, number: int, name: Item) -> "Menu":
        other = copy(self)
        other.names = [name if action == number else item for action, item in enumerate(self.names, self.first_name)]
        return other

    def number(self, action: Action) -> int:
        """Raises ValueError for an action that this menu lacks."""
        verb, argument = action
        if isinstance(argument, str):
            return OP_NUMBERS[argument]
        if verb in ("name", "amount"):
            return argument + (self.first_name if verb == "name" else self.first_amount)
        if verb == "step":
            return self.first_step + self.steps.tolist().index(argument)
        return self.classes.index(argument) + (self.first_all if verb == "all" else self.first_keep)

    def apply(self, stack: Stack, number: int) -> Stack:
        verb, argument = self.action(number)
        if isinstance(argument, str):
            return operate(self.schema, stack, argument, self.people)
        match verb:
            case "name":
                return (*stack, self.names[argument])
            case "amount":
                return (*stack, Item("amount", amounts=(self.amounts[argument],)))
            case "all":
                members = nodes.Members(self.schema.classes[argument])
                return (*stack, Item("set", members, self.schema.class_kinds[argument]))
            case "keep":
                return (*stack[:-1], keep_class(self.schema, stack[-1], argument))
        return (*stack[:-1], take_step(self.schema, stack[-1], argument))

    def _possible_steps(self, top: Item) -> Flags | bool:
        schema = self.schema
        if top.form == "any":
            return True
        if top.form == "amount":
            kinds = {amount.quantity.kind for amount in top.amounts}
            if "ordinal" in kinds or kinds == {"number"}:
                years = all(amount.quantity.may_be_year for amount in top.amounts)
                return self._from_values & (~self._dated | years)
            return self._from_values & (self._dated | ("day" not in kinds))
        if is_values(schema, top) or isinstance(top.node, nodes.Total):
            values = top.node.values if isinstance(top.node, nodes.Total) else top.node
            assert isinstance(values, nodes.Follow)
            return self._from_values & (self._dated == schema.dated[values.step])
        if top.form == "measure" and top.step:
            return not top.wording and schema.steps_from(top.own_kinds)[self.steps] & self._dated & self._to_values
        if top.form == "set" or (top.form == "measure" and len(top.legs) < MAX_LEGS):
            leaving = schema.steps_from(top.kinds)[self.steps]
            if top.only is not None:
                leaving &= np.isin(self.steps, list(top.only))
            if top.form == "set" and isinstance(top.node, nodes.Follow) and schema.single[opposite(top.node.step)]:
                leaving &= self.steps != opposite(top.node.step)  # that would only lead back
            return leaving if top.form == "measure" and not top.legs else leaving & ~self._from_values
        return False

    def _photo_ops(self, stack: Stack, can_start: bool) -> list[str]:
        ops = ["photo", *PLACES] * can_start
        if stack and stack[-1].form == "set":
            ops += ["next_left", "next_right"] * isinstance(stack[-1].node, nodes.Named | nodes.Pictured)
            ops += ["by_place"] * (len(stack) == 1 and "by_place" in self.wordings)
        return ops

    def allowed(self, stack: Stack) -> Flags:
        allowed = np.zeros(self.size, bool)
        ops = possible_ops(self.schema, stack)
        top = stack[-1] if stack else None
        waiting = top and (top.form in ("any", "bound", "result") or (top.form == "measure" and not top.legs))
        can_start = len(stack) < MAX_DEPTH and not waiting
        if can_start:
            after_amount = top and top.form == "amount"
            allowed[self.first_amount : self.first_all] = True
            if not after_amount:
                allowed[self.first_name : self.first_keep] = True
                ops.append("any")
        if self.people:
            ops += self._photo_ops(stack, "any" in ops)
        if top:
            allowed[self.first_step :] = self._possible_steps(top)
            if top.form in _SETS or (top.form == "measure" and top.legs):
                certain = top.form != "negated" and not top.kinds & 1  # then a class that holds it all adds nothing
                allowed[self.first_keep : self.first_step] = [
                    bool(kinds & top.kinds) and not (certain and not top.kinds & ~kinds) for kinds in self._class_kinds
                ]
            if len(stack) == 1 and isinstance(top.node, nodes.Number) and not top.wording:
                ops += [op for op in FORMATS if op in self.wordings]
        allowed[[OP_NUMBERS[op] for op in ops]] = True
        return allowed

    def state(self, stack: Stack) -> int:
        """The stack's depth and the forms of its top two places, as one number below STATES."""
        number = len(stack)
        for item in (*stack[:-3:-1], None, None)[:2]:
            form = 0 if item is None else 1 if is_values(self.schema, item) else 2 + FORMS.index(item.form)
            number = number * (len(FORMS) + 2) + form
        return number

    def run(self, numbers: Sequence[int]) -> Item:
        stack: Stack = ()
        for number in numbers:
            stack = self.apply(stack, number)
        return stack[-1]
