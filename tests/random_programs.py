"""Seeded random programs that fit a world's types, for the property tests and for benchmarks/programs.py."""

import random

import numpy as np

from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.nodes import Leg, Measure, Spans, opposite

COMPARISONS = ("=", "<", ">", "<=", ">=")


class Sampler:
    """Each step is one that some member can take, except for a share `wild` of them, which fit nothing."""

    def __init__(self, world, seed, wild=0.0):
        self.world, self.random, self.wild = world, random.Random(seed), wild
        self.run = Executor(world).run
        self.steps = range(1, 2 * len(world.relations) + 1)
        self.valued = [step for step in self.steps[::2] if len(world.values(step)[0])]
        self.classes = sorted(set(world.classes["class"]))
        self.entities = world.classes["entity"].unique().sort().to_list()

    def member(self, things):
        members = self.run(things)
        return int(self.random.choice(members)) if len(members) else self.random.choice(self.entities)

    def edge(self, code, among=None):
        """A step from a node, and where it leads."""
        steps, ends = self.world.edges_from(np.array([code]))
        fitting = sorted(step for step in set(steps.tolist()) if among is None or step in among)
        if not fitting or self.random.random() < self.wild:
            return self.random.choice(among or self.steps), self.random.choice(self.entities)
        step = self.random.choice(fitting)
        return step, int(self.random.choice(ends[steps == step]))

    def start(self):
        codes = tuple(self.random.sample(self.entities, 2))
        return self.random.choices(
            [
                nodes.Named(codes[:1]),
                nodes.Named(codes),
                nodes.Pictured(codes, (1, 2), 2),
                nodes.Members(self.random.choice(self.classes)),
                nodes.Reached(self.random.choice(self.steps)),
            ],
            (10, 1, 1, 3, 1),
        )[0]

    def spans(self, values):
        low, high = sorted(float(self.random.choice(values)) for _ in range(2))
        spans = self.random.choice([((low, low),), ((low, high),), ((low, low), (high, high + 1))])
        return Spans(spans, f"{low:g}")

    def values(self, things):
        return nodes.Follow(things, self.edge(self.member(things), self.valued)[0])

    def overlapping(self, things):
        """A set that shares a member with this one."""
        step, end = self.edge(self.member(things))
        return nodes.Follow(nodes.Named((end,)), opposite(step))

    def compared(self, things):
        step = self.values(things).step
        other = nodes.Follow(nodes.Named((self.member(things),)), step)
        bounds = [self.spans(self.world.values(step)[1]), other, nodes.Total(nodes.Follow(things, step), "mean")]
        return nodes.Compared(step, self.random.choice(COMPARISONS), self.random.choice(bounds))

    def legs(self, things, count):
        at, legs = self.member(things), []
        for _ in range(count):
            step, at = self.edge(at)
            legs.append(Leg(step, self.overlapping(nodes.Named((at,))) if self.random.random() < 0.2 else None))
        return tuple(legs), at

    def measure(self, things):
        how = self.random.choice(("value", "value", "count", "count", "sum", "mean", "span"))
        if how == "count":
            return Measure(self.legs(things, self.random.choice((1, 1, 1, 2)))[0], how)
        legs, at = self.legs(things, 0 if how == "span" else self.random.choice((0, 0, 1)))
        last, until = (self.edge(at, self.valued)[0] for _ in range(2))
        return Measure((*legs, Leg(last)), how, until if how == "span" else None)

    def things(self, depth):
        if not depth:
            return self.start()
        inner, pick = self.things(depth - 1), self.random.choice
        kinds = ("follow", "onward", "both", "either", "without", "compared", "having", "extreme")
        match self.random.choices(kinds, (8, 1, 2, 1, 1, 2, 1, 2))[0]:
            case "follow":
                return nodes.Follow(inner, self.edge(self.member(inner))[0])
            case "onward":
                return nodes.Onward(inner, self.edge(self.member(inner))[0])
            case "both":
                return nodes.Both(inner, self.overlapping(inner))
            case "either":
                return nodes.Either(inner, self.things(depth - 1))
            case "without":
                return nodes.Without(inner, pick([self.overlapping(inner), self.compared(inner), self.start()]))
            case "compared":
                return pick([self.compared(inner), nodes.Both(inner, self.compared(inner))])
            case "having":
                measure = self.measure(inner)
                values = self.world.values(measure.legs[-1].step)[1] if measure.how in ("value", "mean") else range(5)
                return nodes.Having(inner, measure, pick(COMPARISONS), self.spans(values))
        return nodes.Extreme(inner, self.measure(inner), pick((True, False)), pick((1, 1, 2, 3)), pick((True, False)))

    def program(self):
        things, pick = self.things(self.random.choice((1, 1, 2, 2, 3))), self.random.choice
        match self.random.choices(("set", "count", "total", "spread", "in", "exists", "share"), (10, 2, 1, 1, 2, 1, 1))[
            0
        ]:
            case "count":
                return nodes.Count(things)
            case "total":
                return nodes.Total(self.values(things), pick(("sum", "mean")))
            case "spread":
                return nodes.Spread((self.values(things), self.values(self.start()))[: pick((1, 2))])
            case "in":
                members = pick([nodes.Named((self.member(things),)), self.start(), self.overlapping(things)])
                return nodes.IsIn(members, things, pick((True, False)))
            case "exists":
                return nodes.Exists(things)
            case "share":
                return nodes.Share(things, self.legs(things, pick((1, 2)))[0])
        return things
