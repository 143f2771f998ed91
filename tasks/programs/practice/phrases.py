"""Noun phrases and the clauses that narrow them, each with the actions that it means."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hyperqa.tasks.language.grammar import Unsayable, inflect
from hyperqa.tasks.language.words import plural
from hyperqa.tasks.programs.actions import Action
from hyperqa.tasks.programs.nodes import Step, is_forward, opposite
from hyperqa.tasks.programs.practice.routes import Route
from hyperqa.tasks.programs.practice.speaker import Said, Speaker, op
from hyperqa.tasks.programs.schema import Kind

Place = Literal["predicate", "before", "after"]
_COMPARISONS = {"equal": 5.5, "above": 4, "below": 3, "at_least": 2, "at_most": 2, "range": 1.2}


@dataclass(frozen=True)
class Clause:
    """A set to intersect with or, if it `measures`, actions on the set so far. A choice is made last of all."""

    text: str
    actions: list[Action]
    place: Place = "predicate"
    measures: bool = False
    chooses: bool = False
    tail: str = ""  # for one that stands before its noun, words that follow it


class Head(NamedTuple):
    """The noun of a phrase, with the actions for all that it names and those that keep a set to it."""

    noun: str
    everything: list[Action]
    keeping: list[Action]


def meaning(head: Head, clauses: list[Clause]) -> list[Action]:
    actions: list[Action] = []
    for clause in clauses:
        if not clause.measures:
            actions += clause.actions + op("both") * bool(actions)
    # "The directors of X" needs no test of being a director.
    said_by_step = head.keeping[:1] == op("any") and any(clause.actions[-1] == head.keeping[1] for clause in clauses)
    actions = (actions if said_by_step else actions + head.keeping) if actions else list(head.everything)
    for clause in sorted(clauses, key=lambda clause: clause.chooses):
        if clause.measures:
            actions += clause.actions
    return actions


class Phrases(Speaker):
    def head(self, kind: Kind, plural_share: float = 0.6) -> Head:
        classes = self.schema.classes_of[kind] if self.schema.value_relation(kind) is None else []
        if classes and self.chance(0.07):
            return self._named_head(kind, self.chance(plural_share))
        if classes and self.chance(0.88):
            number = self.rng.choice(classes)
            noun = self.rng.choice(self.class_nouns(number))
            head = Head(noun, [("all", number)], [("keep", number)])
            if classes[1:] and self.chance(0.2) and (other := self.rng.choice(classes)) != number:
                both: list[Action] = [("keep", number)]
                head = Head(f"{self.class_nouns(other)[0]} {noun}", [("all", other), *both], [("keep", other), *both])
        else:
            step = opposite(self.routes.draw_link(kind, "any" if self.chance(0.2) else "thing").step)
            taken = {noun for number in classes for noun in self.vocabulary.classes[number].phrases["nouns"]}
            nouns = [noun for noun in self.routes.phrase(step, "nouns") if noun not in taken]
            if not nouns or self.schema.from_values[step] or self.schema.world.value_type(step) == "boolean":
                raise Unsayable
            everything: list[Action] = [*op("any"), ("step", step)]
            head = Head(self.rng.choice(nouns), everything, everything + op("both"))
        return head._replace(noun=plural(head.noun)) if self.chance(plural_share) else head

    def _named_head(self, kind: Kind, many: bool) -> Head:
        """A value as the noun: "painters", for those whose occupation is painter."""
        link = self.routes.draw_link(kind, "thing")
        if self.schema.reverse[link].single or not is_forward(link.step) or not self.routes.goes_unsaid(link):
            raise Unsayable
        name = self.named(self.example(link.target, opposite(link.step)), many)
        everything: list[Action] = [*name.actions, ("step", opposite(link.step))]
        return Head(name.text, everything, everything + op("both"))

    def silent_head(self, kind: Kind, clauses: list[Clause]) -> Head:
        """For "who" and "what", which need a class only where nothing else gives a set to start from."""
        classes = self.schema.classes_of[kind] if self.schema.value_relation(kind) is None else []
        if not classes:
            raise Unsayable
        widest = max(classes, key=lambda number: self.schema.class_kinds[number].bit_count())
        negated = all(clause.actions[-1:] == op("not") for clause in clauses if not clause.measures)
        return Head("", [("all", widest)], [("keep", widest)] if negated else [])

    def worded(self, head: Head, clauses: list[Clause], before_verb: bool = False) -> str:
        words = [clause.text for clause in clauses if clause.place == "before"] + [head.noun]
        following = [clause for clause in clauses if clause.place != "before"]
        for number, clause in enumerate(following):
            joint = self.rng.choice(("", "and", "and", "but")) if number else ""
            if clause.place == "after":
                words += [clause.text]
            elif self.chance(0.75 if before_verb else 0.5):
                words += [joint if self.chance(0.5) else "", inflect(clause.text, "short", self.rng)]
            else:
                that = "" if joint and self.chance(0.7) else self.say("that")
                words += [joint, that, inflect(clause.text, "finite", self.rng)]
        return " ".join(filter(None, words + [clause.tail for clause in clauses]))

    def clauses(self, kind: Kind, depth: int, count: int) -> list[Clause]:
        """In the order in which they are said."""
        drawn = [self.clause(kind, depth) for _ in range(count)]
        return sorted(drawn, key=lambda clause: clause.place != "before")

    def described(self, kind: Kind, depth: int, choosing: float = 0.2, least: int = 1) -> Said:
        """A noun with clauses and no article."""
        count = max(least, self.pick({0: 3, 1: 6, 2: 0.9 * depth**2, 3: 0.1 * depth}))
        chooses = self.chance(choosing)
        clauses = self.clauses(kind, depth - self.chance(0.8), count - (chooses and self.chance(0.6) and count > 0))
        if chooses:
            choice = self.choice(kind)
            clauses = [choice, *clauses] if choice.place == "before" else [*clauses, choice]
        head = self.head(kind, 0.15 if chooses else 0.75)
        return Said(self.worded(head, clauses), meaning(head, clauses))

    def of_phrase(self, kind: Kind, depth: int) -> Said:
        """ "the capital of France"."""
        link = self.routes.draw_link(kind, "thing")
        step = opposite(link.step)
        owner = self.noun_phrase(link.target, depth - 1, step)
        text = self.say("of_phrase", noun=self.routes.phrase(step, "nouns"), x=owner.text)
        return Said(text, [*owner.actions, ("step", step)])

    def two_names(self, kind: Kind, having: Step | None) -> Said:
        first, second = self.bare_name(kind, having), self.bare_name(kind, having)
        either = first.actions + second.actions + op("either")
        if self.chance(0.2):
            third = self.bare_name(kind, having)
            said = Said(
                self.say("three_names", x=first.text, y=second.text, z=third.text),
                either + third.actions + op("either"),
            )
        else:
            said = Said(self.say("two_names", x=first.text, y=second.text), either)
        # "Films with Ann and Bob" have both.
        if having and " and " in said.text and not self.schema.single[opposite(having)] and not is_forward(having):
            raise Unsayable
        return said

    def located_name(self, kind: Kind) -> Said:
        """ "Paris, Texas"."""
        route = self.routes.draw(kind, fits=lambda route: route.single and self.routes.goes_unsaid(route.last))
        name, place = self.bare_name(kind), self.bare_name(route.last.target, opposite(route.last.step))
        text = self.say("located_name", name=name.text, x=place.text)
        return Said(text, name.actions + place.actions + route.inward + op("both"))

    def noun_phrase(self, kind: Kind, depth: int, having: Step | None = None) -> Said:
        nested = (depth > 0 and self.schema.value_relation(kind) is None) * (1 + 0.3 * (depth > 1))
        form = self.pick({"name": 70, "two": 3, "located": 1.5 * nested, "of": 10 * nested, "described": 16 * nested})
        match form:
            case "name":
                return self.name(kind, having)
            case "two":
                return self.two_names(kind, having)
            case "located":
                return self.located_name(kind)
            case "of":
                return self.of_phrase(kind, depth)
        phrase = self.described(kind, depth, choosing=0.45)
        return phrase._replace(text=f"{self.rng.choice(('the', 'the', 'the', 'a', ''))} {phrase.text}".strip())

    def clause(self, kind: Kind, depth: int, predicate: bool = False) -> Clause:
        has = self.routes.has
        measured = has(kind, "number") or has(kind, "date")
        makers: dict[Callable[[Kind, int, bool], Clause], float] = {
            self.linked: 50,
            self.compared: 26 * measured,
            self.rivalled: 9 * measured,
            self.flagged: 14 * has(kind, "boolean"),
            self.some_or_none: 5,
            self.counted: 5,
            self.alike: 2.5,
            self.linked_to_both: 3,
            self.accompanies: 3,
            self.linked_onward: 0.7,
        }
        maker = self.pick(makers)
        clause = maker(kind, depth, predicate)
        can_negate = maker in (self.linked, self.flagged, self.accompanies) or (
            clause.actions[-1:] == op("equal") and not clause.measures
        )
        if can_negate and clause.place == "predicate" and self.chance(0.3 if maker == self.flagged else 0.1):
            return Clause(inflect(clause.text, "not", self.rng), clause.actions + op("not"))
        return clause

    def _place(self, predicate: bool, before: float, after: float) -> Place:
        places: dict[Place, float] = {"predicate": 1, "before": before, "after": after}
        return "predicate" if predicate else self.pick(places)

    def linked(self, kind: Kind, depth: int, predicate: bool) -> Clause:
        route = self.routes.draw(kind)
        place = self._place(predicate, 0.3, 0.9)
        end, back = route.last.target, opposite(route.last.step)
        other = self.bare_name(end, back) if place == "before" else self.noun_phrase(end, depth, back)
        is_value = self.schema.value_relation(end) is not None or self.schema.links[end][1:] == []
        bare = other.text if place == "before" or (is_value and len(other.actions) == 1) else None
        slots = {**self.routes.slots(route), "x": other.text, "bare_x": bare}
        if place == "after" and self.chance(0.2):
            verb = inflect(self.say("link_gap", slots), "finite", self.rng)
            text = f"{self.rng.choice(('that', 'which', '', ''))} {other.text} {verb}"
        else:
            text = self.say(f"link_{place}", slots)
        return Clause(text, other.actions + route.inward, place)

    def linked_to_both(self, kind: Kind, *_: object) -> Clause:
        route = self.routes.draw(kind, fits=lambda route: not route.single)
        names = [self.name_at(route) for _ in range(3 if self.chance(0.15) else 2)]
        said = dict(zip("xyz", (name.text for name in names), strict=False))
        text = self.say("three_links" if names[2:] else "both_links", self.routes.slots(route), **said)
        later = [action for name in names[1:] for action in name.actions + route.inward + op("both")]
        return Clause(text, names[0].actions + route.inward + later)

    def companions(self, kind: Kind, rule: str) -> Said:
        """Those who are in the same film, photo or project as someone."""
        route = self.routes.draw(
            kind,
            fits=lambda route: not route.single and not all(self.schema.reverse[link].single for link in route.links),
        )
        if self.schema.value_relation(route.last.target) is not None or route.last.target == kind:
            raise Unsayable
        other = self.name(kind, route.links[0].step)
        text = self.say(rule, self.routes.slots(route), x=other.text, thing=self.kind_nouns(route.last.target))
        return Said(text, other.actions + route.outward + route.inward + op("others"))

    def accompanies(self, kind: Kind, *_: object) -> Clause:
        return Clause(*self.companions(kind, "companion_predicate"))

    def linked_onward(self, kind: Kind, *_: object) -> Clause:
        route = self.routes.draw(kind, fits=lambda route: route.last.target == kind)
        other = self.name_at(route)
        text = self.say("onward_predicate", self.routes.slots(route), x=other.text)
        return Clause(text, other.actions + route.inward + op("onward"))

    def alike(self, kind: Kind, *_: object) -> Clause:
        route = self.routes.draw(kind, fits=lambda route: not self.schema.reverse[route.last].single)
        other = self.name(kind, route.links[0].step)
        things = self.kind_nouns(route.last.target)
        text = self.say("same_predicate", self.routes.slots(route), x=other.text, things=things)
        return Clause(text, other.actions + route.outward + route.inward + op("others"))

    def things_at(self, route: Route, narrowed: float = 0.2) -> Said:
        """A plural for what a route leads to, with the actions that keep a set to it."""
        kind = route.last.target
        if self.schema.value_relation(kind) is not None:
            return Said(plural(self.rng.choice(self.kind_nouns(kind) or ["value"])), [])
        head = self.head(kind, 0.9)
        if head.keeping[0][0] != "keep":
            raise Unsayable
        clauses = self.clauses(kind, 0, 1) if self.chance(narrowed) else []
        if any(clause.measures or clause.actions[-1:] == op("not") for clause in clauses):
            raise Unsayable
        narrowing = [action for clause in clauses for action in clause.actions + op("both")]
        return Said(self.worded(head, clauses), narrowing + head.keeping)

    def some_or_none(self, kind: Kind, *_: object) -> Clause:
        route = self.routes.draw(kind, "any", lambda route: self.routes.ends_in(route.last) != "boolean")
        none = self.chance(0.65)
        things = self.kind_nouns(route.last.target) if self.routes.ends_in(route.last) == "thing" else []
        things = [plural(noun) for noun in things] + things
        text = self.say("none_predicate" if none else "some_predicate", self.routes.slots(route), things=things)
        return Clause(text, op("any") + route.inward + op("not") * none)

    def flagged(self, kind: Kind, _: int, predicate: bool) -> Clause:
        route = self.routes.draw(kind, "boolean")
        slots, actions = self.routes.slots(route), op("any") + route.inward
        denied = self.vocabulary.phrases(route.last.step, "opposite")
        if denied and route.links[1:] == () and self.chance(0.15):
            slots, actions = {"verb": denied}, actions + op("not")
        adjectives = [verb[3:] for verb in slots["verb"] or [] if verb.startswith("be ") and verb.count(" ") < 3]
        if adjectives and self._place(predicate, 0.7, 0) == "before":
            return Clause(self.say("flag_before", adjective=adjectives), actions, "before")
        return Clause(self.say("flag_predicate", slots), actions)

    def measure_route(self, kind: Kind) -> Route:
        ends = [end for end in ("number", "number", "date") if self.routes.has(kind, end)]
        return self.routes.draw(kind, self.rng.choice(ends or ["number"]))

    def _bound(self, step: Step, comparison: str) -> tuple[dict[str, str], list[Action]]:
        value, amount = self.amount(step)
        if comparison != "range" and not (comparison == "equal" and self.chance(0.12)):
            return {"n": amount.text}, amount.actions
        other_value, other = self.amount(step)
        if other_value == value:
            raise Unsayable
        if self.schema.dated[step] and amount.text.count(" ") != other.text.count(" "):
            raise Unsayable
        low, high = (amount, other) if value < other_value else (other, amount)
        if comparison == "range":
            return {"m": low.text, "n": high.text}, low.actions + high.actions + op("range")
        return {"n": f"{low.text} or {high.text}"}, low.actions + high.actions + op("either")

    def compared(self, kind: Kind, _: int, predicate: bool) -> Clause:
        route = self.measure_route(kind)
        step, comparison = route.last.step, self.pick(_COMPARISONS)
        numbers, bound = self._bound(step, comparison)
        actions = bound + route.inward[:1] + op("equal" if comparison == "range" else comparison) + route.inward[1:]
        slots = {**self.routes.slots(route), **self.degrees(route, comparison != "below"), **numbers}
        place = self._place(predicate, 0.45 * (comparison == "equal"), 0.45)
        if self.schema.dated[step]:
            return Clause(
                self.say(f"date_{place}", slots, amount=self.say(f"date_{comparison}", slots)), actions, place
            )
        if comparison in ("above", "below") and slots["comparative"] and self.chance(0.25):
            return Clause(self.say("degree_predicate", slots), actions)
        amount = self.say(comparison, slots)
        has_unit = slots["unit"] and not amount.endswith("\x03") and amount.count(" ") > 0
        counted = self.say(comparison, slots, n=f"{numbers['n']}", unit=slots["unit"]) if has_unit else None
        # With neither its noun nor its unit, a number goes with a relation only by its size.
        unsaid = slots["unsaid"] if has_unit or self.chance(0.25) else None
        return Clause(self.say(f"number_{place}", slots, amount=amount, counted=counted, unsaid=unsaid), actions, place)

    def rivalled(self, kind: Kind, depth: int, _: bool) -> Clause:
        """Against another thing's value, or the average."""
        route = self.measure_route(kind)
        step, high = route.last.step, self.chance(0.55)
        slots = {**self.routes.slots(route), **self.degrees(route, high)}
        rule = self.pick({"than": 6, "than_equal": 1.5, "than_or_equal": 2.2, "than_average": 0.7})
        strict = "above" if high else "below"
        comparison = {"than_equal": "equal", "than_or_equal": "at_least" if high else "at_most"}.get(rule, strict)
        back = route.inward[:1] + op(comparison) + route.inward[1:]
        if rule == "than_average":
            mean = self.silent_head(kind, []).everything + route.outward + op("mean")
            return Clause(self.say(rule, slots), mean + back)
        other = self.noun_phrase(kind, depth, route.links[0].step)
        second = self.routes.draw_link(kind, self.routes.ends_in(route.last)) if self.chance(0.22) else route.last
        if second.step != step:
            that_of = self.say("other_value", self.routes.slots(Route((second,))), x=other.text)
            return Clause(self.say(rule, slots, that_of=that_of), [*other.actions, ("step", second.step), *back])
        text = self.say(rule, slots, that_of=self.say("that_of", slots, x=other.text))
        return Clause(text, other.actions + route.outward + back)

    def _to_many(self, kind: Kind) -> Route:
        return self.routes.draw(kind, fits=lambda route: not route.single or self.chance(0.15))

    def counted(self, kind: Kind, *_: object) -> Clause:
        route = self._to_many(kind)
        comparison = self.pick({name: weight for name, weight in _COMPARISONS.items() if name != "range"})
        slots, number = self.routes.slots(route), self.small_number()
        by_noun = slots["noun"] and self.chance(0.6)
        things = Said(plural(self.rng.choice(slots["noun"] or [""])), []) if by_noun else self.things_at(route, 0.1)
        amount = f"{self.say(comparison, n=number.text)} {things.text}"
        text = self.say("counted_predicate", slots, amount=amount)
        return Clause(
            text, op("mark") + route.outward + things.actions + number.actions + op(comparison), measures=True
        )

    def choice(self, kind: Kind, predicate: bool = False) -> Clause:
        measured = self.routes.has(kind, "number") or self.routes.has(kind, "date")
        place = self.ordinal() if self.chance(0.05) else Said("", [])
        maker = self.pick(
            {self._by_value: 10 * measured + 0.5, self._by_count: 4, self._by_sum: 1, self._by_neighbour: 1.3}
        )
        clause = maker(kind, predicate, place.text)
        actions = (
            op("mark")
            + clause.actions
            + (place.actions + op("top") if place.text and place.text in clause.text else [])
        )
        return Clause(clause.text, actions, clause.place, measures=True, chooses=True, tail=clause.tail)

    def _by_value(self, kind: Kind, predicate: bool, nth: str) -> Clause:
        route, high = self.measure_route(kind), self.chance(0.58)
        slots = {**self.routes.slots(route), **self.degrees(route, high), "nth": nth}
        actions = route.outward + op("greatest" if high else "least")
        if self._place(predicate, 1.5 if slots["superlative"] else 0.2, 0) == "predicate":
            return Clause(self.say("extreme_predicate", slots), actions)
        if self.chance(0.1):
            return Clause(f"{nth} {slots['est']}", actions, "before", tail=self.say("extreme_by", slots))
        return Clause(self.say("extreme_before", slots), actions, "before")

    def _by_neighbour(self, kind: Kind, _: bool, nth: str) -> Clause:
        """ "have the longest river"."""
        route, high = self.routes.draw(kind), self.chance(0.6)
        slots = self.routes.slots(route)
        measure = Route((self.routes.draw_link(route.last.target, self.rng.choice(("number", "number", "date"))),))
        by_noun = slots["noun"] and self.chance(0.4)
        thing = slots["noun"] if by_noun else self.kind_nouns(route.last.target)
        words = {**slots, **self.degrees(measure, high), "noun": self.routes.slots(measure)["noun"], "nth": nth}
        text = self.say(
            "neighbour_predicate", words, thing=list(thing or []), unsaid="" if by_noun else slots["unsaid"]
        )
        return Clause(text, route.outward + measure.outward + op("greatest" if high else "least"))

    def _by_count(self, kind: Kind, predicate: bool, nth: str) -> Clause:
        route, high = self._to_many(kind), self.chance(0.72)
        if not predicate and self.chance(0.15):
            text = self.say("most_before", self.routes.slots(route), most="most" if high else "least", nth=nth)
            return Clause(text, route.outward + op("most" if high else "fewest"), "before")
        things = self.things_at(route)
        most = self.say("most" if high else "fewest")
        text = self.say("most_predicate", self.routes.slots(route), things=things.text, most=most, nth=nth)
        narrowing = things.actions if text.endswith(things.text) else []
        return Clause(text, route.outward + narrowing + op("most" if high else "fewest"))

    def _by_sum(self, kind: Kind, _: bool, nth: str) -> Clause:
        route = self.routes.draw(kind, "number", lambda route: len(route.links) > 1 and not route.single)
        high, mean = self.chance(0.7), self.chance(0.45)
        slots = {**self.routes.slots(route), **self.degrees(route, high), "mean" if mean else "total": ""}
        text = self.say("summed_predicate", slots, how=["average", "mean"] if mean else ["total", "combined"])
        how = ("mean_greatest" if high else "mean_least") if mean else ("most" if high else "fewest")
        return Clause(text, route.outward + op(how))
