"""The algebra. A program is a tree of frozen nodes, each of which gives a set of graph nodes, a number or a truth.

`executor` defines each node's result, `sql` says it as a query, and `english` in words.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Code = int  # a node of the graph: an entity or a value
Step = int  # a relation with a direction, numbered as in `graph.edges`
Comparison = Literal["=", "<", ">", "<=", ">="]


def relation_of(step: Step) -> int:
    return (step - 1) // 2


def is_forward(step: Step) -> bool:
    return step % 2 == 1


def opposite(step: Step) -> Step:
    return step + 1 if is_forward(step) else step - 1


def forward_step(relation: int) -> Step:
    return 2 * relation + 1


class Node:
    """Programs are keys of caches and share their parts, so each node keeps its hash."""

    __slots__ = ("__dict__", "_hash")
    _hash: int

    def __init_subclass__(cls) -> None:
        cls.__hash__ = Node.__hash__  # type: ignore[method-assign]  # or `dataclass` writes its own

    def __hash__(self) -> int:
        try:
            return self._hash
        except AttributeError:
            object.__setattr__(self, "_hash", hash((type(self), *self.__dict__.values())))
            return self._hash

    def __reduce__(self) -> tuple[type[Node], tuple[object, ...]]:
        """A hash holds for one process only, and is left behind."""
        return type(self), tuple(self.__dict__.values())

    def walk(self) -> Iterator[Node]:
        """This node and all below it, outermost first."""
        yield self
        for value in self.__dict__.values():
            for child in value if isinstance(value, tuple) else (value,):
                if isinstance(child, Node):
                    yield from child.walk()


@dataclass(frozen=True)
class Things(Node):
    """A node that gives a set."""


@dataclass(frozen=True)
class Number(Node):
    """A node that gives a number, or none where there is nothing to take it from."""


@dataclass(frozen=True)
class Truth(Node):
    """A node that gives yes or no."""


Program = Things | Number | Truth


# Starts


@dataclass(frozen=True)
class Named(Things):
    """What one name in the question stands for: one entity or value, or several namesakes."""

    codes: tuple[Code, ...]


@dataclass(frozen=True)
class Pictured(Things):
    """People in the question's photo, each with a place from the left."""

    codes: tuple[Code, ...]
    places: tuple[int, ...]
    out_of: int

    def __post_init__(self) -> None:
        if len(self.codes) != len(self.places):
            raise ValueError("Each pictured person has one place.")


@dataclass(frozen=True)
class Members(Things):
    of_class: str


@dataclass(frozen=True)
class Reached(Things):
    """Everything that a step leads to, from anywhere."""

    step: Step


# Steps


@dataclass(frozen=True)
class Follow(Things):
    source: Things
    step: Step


@dataclass(frozen=True)
class Onward(Things):
    """What one step reaches when it is taken once or more."""

    source: Things
    step: Step


# Combinations


@dataclass(frozen=True)
class Both(Things):
    left: Things
    right: Things


@dataclass(frozen=True)
class Either(Things):
    left: Things
    right: Things


@dataclass(frozen=True)
class Without(Things):
    left: Things
    right: Things


# Filters and choices


@dataclass(frozen=True)
class Spans(Node):
    """Closed intervals: one point for a number, all its days for a year. `text` is how a reading says them."""

    spans: tuple[tuple[float, float], ...]
    text: str

    def __post_init__(self) -> None:
        if any(low > high for low, high in self.spans):
            raise ValueError("A span ends before it starts.")


@dataclass(frozen=True)
class Leg(Node):
    step: Step
    within: Things | None = None  # only what it reaches in this set counts


@dataclass(frozen=True)
class Measure(Node):
    """Numbers for each member of a set, from what lies along `legs`.

    value: each value at the end. count: the distinct ends, which may be 0. sum, mean: of the values of the distinct
    facts of the last leg. span: from the least value of the one leg to the least value of the step `until`, as in
    `Spread`.
    """

    legs: tuple[Leg, ...]
    how: Literal["value", "count", "sum", "mean", "span"]
    until: Step | None = None

    def __post_init__(self) -> None:
        if not self.legs:
            raise ValueError("A measure takes at least one step.")
        if (self.how == "span") != (self.until is not None and len(self.legs) == 1):
            raise ValueError("A span, and nothing else, has one leg and a second step.")


@dataclass(frozen=True)
class Compared(Things):
    """The heads of a forward step's facts whose value compares so with any of the bound's spans or values."""

    step: Step
    comparison: Comparison
    bound: Spans | Follow | Total

    def __post_init__(self) -> None:
        if not is_forward(self.step):
            raise ValueError("Values lie at the end of a forward step.")


@dataclass(frozen=True)
class Having(Things):
    """The members whose measure compares so with the bound."""

    source: Things
    measure: Measure
    comparison: Comparison
    bound: Spans


@dataclass(frozen=True)
class Extreme(Things):
    """The first `places` members by a measure, with all that tie; if `only_last`, those with that distinct value."""

    source: Things
    measure: Measure
    greatest: bool
    places: int = 1
    only_last: bool = False

    def __post_init__(self) -> None:
        if self.places < 1:
            raise ValueError("Places count from 1.")


# Reductions


@dataclass(frozen=True)
class Count(Number):
    source: Things


@dataclass(frozen=True)
class Total(Number):
    """Over facts, so that two members with the same value both count."""

    values: Follow
    how: Literal["sum", "mean"]


@dataclass(frozen=True)
class Spread(Number):
    """The greatest value less the least. Between dates it is the whole years gone by."""

    values: tuple[Follow, ...]


@dataclass(frozen=True)
class IsIn(Truth):
    """Whether any member, or with `every` each of at least one, is in the other set."""

    members: Things
    among: Things
    every: bool = False


@dataclass(frozen=True)
class Exists(Truth):
    source: Things


@dataclass(frozen=True)
class Share(Truth):
    """Whether one thing lies along `legs` from every member, of which there is at least one."""

    source: Things
    legs: tuple[Leg, ...]
