"""Whole practice questions, of every shape that the algebra has."""

import re
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from hyperqa.tasks.language.grammar import Slots, Unsayable, inflect
from hyperqa.tasks.language.words import FUNCTION, plural
from hyperqa.tasks.programs.actions import PLACES, Action
from hyperqa.tasks.programs.nodes import Code, Step, opposite
from hyperqa.tasks.programs.practice.phrases import Clause, Phrases, meaning
from hyperqa.tasks.programs.practice.routes import Route
from hyperqa.tasks.programs.practice.speaker import CLOSE, MIDDLE, OPEN, Said, op
from hyperqa.tasks.programs.schema import Kind
from hyperqa.tasks.programs.vocabulary import Vocabulary

MAX_WORDS = 26
DEPTH = 2  # of phrases within phrases
_TRIES_PER_SHAPE = 6
_MARKED = re.compile(rf"{OPEN}(\d+){MIDDLE}(.*?){CLOSE}")
_DROPPED = FUNCTION - {"or", "and", "by", "than", "how", "who", "when", "where", "if", "whether"}


class Mark(NamedTuple):
    start: int
    end: int
    code: Code | None  # None for an amount


class Practice(NamedTuple):
    """A name or an amount in `actions` is a key of `marks`."""

    text: str
    actions: list[Action]
    marks: dict[int, Mark]
    pictured: list[Code]


class Questions(Phrases):
    def __init__(self, vocabulary: Vocabulary, rng: Random, pictured_kinds: list[Kind] | None = None) -> None:
        super().__init__(vocabulary, rng)
        self._pictured_kinds = pictured_kinds or []
        usable = {
            kind: [link for link in links if self.routes.has(kind, "any")] for kind, links in self.schema.links.items()
        }
        # Kinds with more to ask about come up more often, and values seldom stand as the subject.
        self._kinds = {
            kind: len(links) ** 0.7 * sum(link.edges for link in links) ** 0.15 * self._as_subject(kind)
            for kind, links in usable.items()
            if links
        }
        self._kind_list, self._kind_weights = list(self._kinds), list(self._kinds.values())
        self._people = [
            kind for kind in self._kinds if self._person(kind)["thing"] is None and self._person(kind)["person"] == ""
        ]
        self._shapes: dict[Callable[[Kind], Said], float] = {
            self.lookup: 24,
            self.identity: 0.5,
            self.listing: 16,
            self.which: 15,
            self.who: 4,
            self.gap: 7,
            self.count: 9,
            self.count_of: 2.5,
            self.total: 5,
            self.extreme_value: 1.5,
            self.top: 2.5,
            self.commonest: 1.5,
            self.which_of_two: 4,
            self.yes_no: 6,
            self.other_yes_no: 2,
            self.share: 1,
            self.difference: 2,
            self.elapsed: 2,
            self.about_photo: 5 * bool(self._pictured_kinds),
        }

    def _as_subject(self, kind: Kind) -> float:
        relation = self.schema.value_relation(kind)
        if relation is None:
            return 0.5 if self.vocabulary.nameless >> kind & 1 else 1
        return {"text": 0.3, "entity": 0.3, "date": 0.02}.get(self.schema.world.value_types[relation], 1e-6)

    def draw(self) -> Practice | None:
        """None where the schema lacks what the shape that was drawn needs."""
        shape = self.pick(self._shapes)
        for _ in range(_TRIES_PER_SHAPE if self._kinds else 0):
            self.begin()
            try:
                said = shape(self.rng.choices(self._kind_list, self._kind_weights)[0])
            except Unsayable:
                continue
            if said.text.count(" ") < MAX_WORDS:
                return self._finished(said)
        return None

    def _finished(self, said: Said) -> Practice:
        words = said.text.split()
        if self.chance(0.2):  # people drop small words, or all of them
            share = self.rng.choice((0.15, 0.15, 0.5))
            is_polar = said.actions[-1][1] in ("is_in", "all_in", "exists", "share")  # only its first word shows that
            words = words[:is_polar] + [
                word for word in words[is_polar:] if word not in _DROPPED or not self.chance(share)
            ]
        if self.chance(0.06):  # a word that means nothing here must not upset the rest
            gaps = [
                place
                for place in range(len(words))
                if " ".join(words[:place]).count(OPEN) == " ".join(words[:place]).count(CLOSE)
            ]
            words.insert(self.rng.choice(gaps or [0]), self.rng.choice(self.any_nouns))
        if self.chance(0.05):
            words.insert(0, self.say("opening"))
        if self.chance(0.05):
            words.append(self.say("closing"))
        text, marks = "", {}
        pieces = _MARKED.split(" ".join(words))
        for plain, number, name in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
            text += plain
            marks[int(number)] = Mark(len(text), len(text) + len(name), self.marked[int(number)])
            text += name
        return Practice(text + pieces[-1], said.actions + op("end"), marks, self.pictured)

    def _about(self, route: Route, subject: Said) -> Said:
        asks = [ask.replace("{x}", subject.text) for ask in self.routes.said_along(route, "asks")]
        bare = subject.text if len(subject.actions) == 1 else None
        slots = {**self.routes.slots(route), **self.degrees(route, self.chance(0.9)), "x": subject.text}
        rule = "lookup" if self.chance(0.5) and slots["noun"] else f"{self.routes.ends_in(route.last)}_lookup"
        return Said(self.say(rule, slots, bare_x=bare, ask=asks), subject.actions + route.outward)

    def _askable(self, route: Route) -> bool:
        return self.routes.ends_in(route.last) != "boolean"

    def lookup(self, kind: Kind) -> Said:
        route = self.routes.draw(kind, "any", self._askable)
        if self.vocabulary.nameless >> kind & 1 and self.chance(0.5):
            return self._about(route, self._pairing(kind, route))
        if route.links[1:] and not route.links[0].single and self.chance(0.45):
            return self._about_some(kind, route)
        return self._about(route, self.noun_phrase(kind, DEPTH, route.links[0].step))

    def _about_some(self, kind: Kind, route: Route) -> Said:
        """ "How many points did Ann score in 2004?": a clause narrows the rows that go unsaid."""
        name, rows = self.name(kind, route.links[0].step), route.links[0].target
        clause = self.clause(rows, 0)
        if clause.measures or clause.place == "before":
            raise Unsayable
        asked = self._about(route, name)
        text = clause.text if clause.place == "after" else self.say("while", predicate=clause.text)
        return Said(
            f"{asked.text} {text}", name.actions + route.outward[:1] + clause.actions + op("both") + route.outward[1:]
        )

    def _pairing(self, kind: Kind, asked: Route) -> Said:
        """A row that is known by the two things that it joins: the mark of "Ann in Physics"."""
        first, second = (Route((self.routes.draw_link(kind, "thing"),)) for _ in range(2))
        if len({first.last.step, second.last.step, asked.links[0].step}) < 3:
            raise Unsayable
        one, other = self.name_at(first), self.name_at(second)
        links = [self.vocabulary.phrases(route.last.step, "links") or None for route in (first, second)]
        if first.last.target == second.last.target and not all(links):
            raise Unsayable
        joint = self.rng.choice(links[1]) if links[1] else self.say("prep")
        opening = self.rng.choice(links[0]) if links[0] and first.last.target == second.last.target else ""
        actions = one.actions + first.inward + other.actions + second.inward + op("both")
        return Said(f"{opening} {one.text} {joint} {other.text}", actions)

    def _person(self, kind: Kind) -> Slots:
        kinds = self.vocabulary.broad_kinds(1 << kind)
        return {
            "person": "" if kinds != {"place"} and self.vocabulary.may_be_who(1 << kind) else None,
            "thing": None if kinds == {"person"} or self.vocabulary.nameless >> kind & 1 else "",
        }

    def identity(self, kind: Kind) -> Said:
        """ "Which airport is LHR?" """
        name = self.bare_name(kind)
        return Said(self.say("identity", {"x": name.text, "class": self.kind_nouns(kind)}), name.actions)

    def listing(self, kind: Kind) -> Said:
        phrase = self.described(kind, DEPTH, 0.28, least=self.chance(0.95))
        article = self.rng.choice(("the", "the", "the", "all", "all the", "", "", "", "a", "every", "any"))
        return Said(self.say("list", self._person(kind), x=f"{article} {phrase.text}"), phrase.actions)

    def _asked_with_verb(self, kind: Kind, rule: str, choosing: float) -> Said:
        """A noun with clauses, of which the last is the sentence's verb."""
        clauses = self.clauses(kind, 0, self.pick({0: 7, 1: 2.5, 2: 0.3}))
        main = (
            self.choice(kind, True) if self.chance(choosing) else self.clause(kind, DEPTH - 1 + self.chance(0.3), True)
        )
        said, predicate = [main], main.text
        if self.chance(0.12):
            second = self.clause(kind, 0, True)
            said = [main, second]
            predicate += (
                f" {self.rng.choice(('and', 'and', 'but', 'and also'))} {inflect(second.text, 'finite', self.rng)}"
            )
        elif not main.measures and self.chance(0.03) and not (second := self.clause(kind, 0, True)).measures:
            said = [Clause("", main.actions + second.actions + op("either"))]
            predicate += f" or {inflect(second.text, 'finite', self.rng)}"
        elif self.chance(0.12) and (after := self.linked(kind, 0, False)).place == "after":
            said = [main, after]
            predicate += f" {after.text}"
        if rule == "count_clause" and not clauses and self.chance(0.12):
            return Said(self.say("count_silent", predicate=predicate), meaning(self.silent_head(kind, said), said))
        if (
            rule == "which_question"
            and not clauses
            and self.chance(0.5 if self._person(kind)["thing"] is None else 0.25)
        ):
            text = self.say("who_question", self._person(kind), predicate=predicate)
            return Said(text, meaning(self.silent_head(kind, said), said))
        head = self.head(kind, 0.1 if main.chooses else 0.95 if rule == "count_clause" else 0.65)
        text = self.say(rule, head=self.worded(head, clauses, before_verb=True), predicate=predicate)
        return Said(text, meaning(head, clauses + said))

    def which(self, kind: Kind) -> Said:
        return self._asked_with_verb(kind, "which_question", 0.3)

    def who(self, kind: Kind) -> Said:
        """With no noun, a question is about people if there are any."""
        if self._person(kind)["thing"] is not None and self._people:
            kind = self.rng.choice(self._people)
        clause = self.choice(kind, True) if self.chance(0.5) else self.clause(kind, 1, True)
        text = self.say("who_question", self._person(kind), predicate=clause.text)
        return Said(text, meaning(self.silent_head(kind, [clause]), [clause]))

    def gap(self, kind: Kind, rule: str = "gap_question") -> Said:
        """ "Which rivers does Texas have?" """
        route = self.routes.draw(kind)
        clauses = self.clauses(kind, 0, self.chance(0.2))
        other = self.noun_phrase(route.last.target, DEPTH - 1, opposite(route.last.step))
        slots, head = self.routes.slots(route), self.head(kind, 0.95 if rule == "count_gap" else 0.5)
        verb = f"be the {self.rng.choice(slots['noun'])} of" if slots["noun"] and self.chance(0.1) else None
        verb = verb or self.say("link_gap", slots)
        text = self.say(rule, head=self.worded(head, clauses, before_verb=True), verb=verb, x=other.text)
        return Said(text, meaning(head, [*clauses, Clause("", other.actions + route.inward)]))

    def count(self, kind: Kind) -> Said:
        form = self.pick({"phrase": 4, "verb": 4, "gap": 2.5})
        if form == "phrase":
            phrase = self.described(kind, DEPTH, 0, least=self.chance(0.6))
            said = phrase._replace(text=self.say("count", bare_x=phrase.text))
        else:
            said = self.gap(kind, "count_gap") if form == "gap" else self._asked_with_verb(kind, "count_clause", 0)
        return Said(said.text, said.actions + op("count"))

    def count_of(self, kind: Kind) -> Said:
        route = self.routes.draw(kind, fits=lambda route: not route.single or self.chance(0.2))
        owner = self._several(kind) if route.single else self.noun_phrase(kind, 1, route.links[0].step)
        return Said(
            self.say("count_of", self.routes.slots(route), x=owner.text), owner.actions + route.outward + op("count")
        )

    def _several(self, kind: Kind) -> Said:
        if self.chance(0.1):
            return self.two_names(kind, None)
        phrase = self.described(kind, 1, 0, least=self.chance(0.6))
        return phrase._replace(text=f"{self.rng.choice(('the', 'all', 'all the', '', 'a'))} {phrase.text}")

    def _values(self, kind: Kind) -> tuple[Route, Said, Said]:
        """A number's route, several things that have it, and the same with no article."""
        route = self.routes.draw(kind, "number")
        if not route.single and self.chance(0.8):  # "the total population of Asia"
            several = self.name(kind, route.links[0].step)
            return route, several, several
        if self.chance(0.25):
            head = self.head(kind, 0.3)
            return route, Said(head.noun, head.everything), Said(head.noun, head.everything)
        return route, self._several(kind), Said("", [])

    def total(self, kind: Kind) -> Said:
        route, several, bare = self._values(kind)
        how = self.rng.choice(("sum", "mean"))
        slots = {**self.routes.slots(route), **self.degrees(route, True), "bare_x": bare.text or None}
        if len(bare.actions) == 1 and bare.actions[0][0] == "all" and self.chance(0.5):
            text = self.say("overall", slots, how=["total"] if how == "sum" else ["average", "mean"])
        else:
            text = self.say(how, slots, x=several.text)
        return Said(text, several.actions + route.outward + op(how))

    def extreme_value(self, kind: Kind) -> Said:
        route, high = (
            Route((self.routes.draw_link(kind, self.rng.choice(("number", "number", "date"))),)),
            self.chance(0.6),
        )
        head = self.head(kind, 0.3)
        several = self._several(kind) if self.chance(0.6) else Said(head.noun, head.everything)
        slots = {**self.routes.slots(route), **self.degrees(route, high), "x": several.text}
        text = self.say("extreme_value", slots, bare_x=several.text if len(several.actions) == 1 else None)
        if several.text not in text and len(several.actions) > 1:
            raise Unsayable
        choice = op("mark") + route.outward + op("greatest" if high else "least")
        return Said(text, several.actions + choice + route.outward)

    def top(self, kind: Kind) -> Said:
        count, head = self.small_number(2, 10), self.head(kind, 1)
        clauses = self.clauses(kind, 0, self.chance(0.3))
        if self.chance(0.25):
            route, high = self.measure_route(kind), self.chance(0.85)
            choice = Clause("", op("mark") + route.outward + op("greatest" if high else "least"), "after", True, True)
            side = "top" if high else "bottom"
            text = self.say("top_by", self.routes.slots(route), side=side, k=count.text, x=self.worded(head, clauses))
        else:
            choice = self.choice(kind)
            said = [choice, *clauses] if choice.place == "before" else [*clauses, choice]
            text = self.say("top", k=count.text, phrase=self.worded(head, said))
            if choice.place == "predicate" and self.chance(0.5):
                text = f"which {count.text} {self.worded(head, clauses)} {inflect(choice.text, 'finite', self.rng)}"
        text = text if text.startswith("which") else self.say("list", self._person(kind), x=text)
        return Said(text, meaning(head, [*clauses, choice]) + count.actions + op("top"))

    def commonest(self, kind: Kind) -> Said:
        route = Route((self.routes.draw_link(kind, "thing"),))
        several, high = self._several(kind), self.chance(0.8)
        among = f"{self.rng.choice(('among', 'of', 'for', 'in'))} {several.text}"
        common = self.say("most_common" if high else "least_common")
        text = self.say("commonest", self.routes.slots(route), common=common, among=among)
        actions = several.actions if among.split()[-1] in text else self.silent_head(kind, []).everything
        return Said(text, actions + route.outward + op("commonest" if high else "rarest"))

    def _comparison(self, kind: Kind) -> tuple[Step, Said]:
        """A predicate that picks one of a few things."""
        high = self.chance(0.6)
        if self.chance(0.85):
            route = self.measure_route(kind)
            text = self.say("of_two", {**self.routes.slots(route), **self.degrees(route, high)})
            return route.links[0].step, Said(text, op("mark") + route.outward + op("greatest" if high else "least"))
        route = self.routes.draw(kind, fits=lambda route: not route.single)
        things = [plural(noun) for noun in self.kind_nouns(route.last.target)]
        text = self.say("more_of_two", self.routes.slots(route), more="more" if high else "fewer", things=things)
        return route.links[0].step, Said(text, op("mark") + route.outward + op("most" if high else "fewest"))

    def which_of_two(self, kind: Kind) -> Said:
        step, predicate = self._comparison(kind)
        if self.chance(0.08) and not (clause := self.clause(kind, 0, True)).measures:
            predicate = Said(clause.text, clause.actions + op("both"))
        first, second = self.bare_name(kind, step), self.bare_name(kind, step)
        slots = {"predicate": predicate.text, "x": first.text, "y": second.text, "class": self.kind_nouns(kind)}
        return Said(self.say("which_of", slots), first.actions + second.actions + op("either") + predicate.actions)

    def _holds(self, subject: Said, kind: Kind, rule: str = "yes_no", **more: str) -> Said:
        clause = self.choice(kind, True) if self.chance(0.03) else self.clause(kind, 0, True)
        tested = meaning(self.silent_head(kind, [clause]), [clause])
        text = self.say(rule, {"predicate": clause.text, "x": subject.text, **more})
        return Said(text, subject.actions + tested + op("is_in" if rule == "yes_no" else "all_in"))

    def yes_no(self, kind: Kind) -> Said:
        return self._holds(self.name(kind) if self.chance(0.9) else self.of_phrase(kind, 1), kind)

    def other_yes_no(self, kind: Kind) -> Said:
        match self.pick({"role": 4, "class": 1, "both": 0.7, "exists": 2, "any": 1}):
            case "role":
                route = self.routes.draw(kind)
                owner, other = self.name(kind, route.links[0].step), self.name_at(route)
                text = self.say("yes_no_role", self.routes.slots(route), x=owner.text, y=other.text)
                return Said(text, owner.actions + other.actions + route.inward + op("is_in"))
            case "class":
                name, head = (
                    self.bare_name(kind),
                    self.head(self.rng.choices(self._kind_list, self._kind_weights)[0], 0),
                )
                text = self.say("yes_no_class", {"x": name.text, "class": head.noun})
                return Said(text, name.actions + head.everything + op("is_in"))
            case "both":
                first, second = self.bare_name(kind), self.bare_name(kind)
                both = Said(first.text, first.actions + second.actions + op("either"))
                return self._holds(both, kind, "yes_no_both", y=second.text)
            case "exists":
                phrase = self.described(kind, 1, 0)
                return Said(self.say("exists", bare_x=phrase.text), phrase.actions + op("exists"))
        said = self._asked_with_verb(kind, "exists_clause", 0)
        return Said(said.text, said.actions + op("exists"))

    def _shared(self, kind: Kind, several: Said) -> Said:
        route = self.routes.draw(kind, "any", self._askable)
        text = self.say("share", self.routes.slots(route), x=several.text, things=self.kind_nouns(route.last.target))
        return Said(text, several.actions + op("mark") + route.outward + op("share"))

    def share(self, kind: Kind) -> Said:
        first, second = self.bare_name(kind), self.bare_name(kind)
        return self._shared(
            kind, Said(f"{first.text} and {second.text}", first.actions + second.actions + op("either"))
        )

    def _says(self, step: Step, verb: str) -> str | None:
        return "" if any(phrase.startswith(verb) for phrase in self.vocabulary.phrases(step, "verbs")) else None

    def difference(self, kind: Kind) -> Said:
        route = self.measure_route(kind)
        step = route.last.step
        first, second = self.name(kind, route.links[0].step), self.name(kind, route.links[0].step)
        slots = {
            **self.routes.slots(route),
            **self.degrees(route, self.chance(0.6)),
            "born": self._says(step, "be born"),
        }
        rule = "years_apart" if self.schema.dated[step] and self.chance(0.6) else "difference"
        text = self.say(rule, slots, x=first.text, y=second.text)
        first, second = sorted((first, second), key=lambda name: text.find(name.text))
        return Said(text, first.actions + route.outward + second.actions + route.outward + op("spread"))

    def elapsed(self, kind: Kind) -> Said:
        first, second = (Route((self.routes.draw_link(kind, "date"),)) for _ in range(2))
        if self._says(second.last.step, "be born") == "":
            first, second = second, first
        if first.last.step == second.last.step:
            raise Unsayable
        born, later = self._says(first.last.step, "be born"), self.routes.slots(second)
        life = None if born is None else self._says(second.last.step, "die")
        if life == "" and self.chance(0.3):
            high = self.chance(0.7)
            text = self.say("span_predicate", longest=["longest", "longer"] if high else ["shortest", "shorter"])
            actions = op("mark") + first.outward + op("until") + second.outward + op("greatest" if high else "least")
            if self.chance(0.5):
                one, other = self.bare_name(kind), self.bare_name(kind)
                text = self.say("which_of", predicate=text, x=one.text, y=other.text)
                return Said(text, one.actions + other.actions + op("either") + actions)
            head = self.silent_head(kind, [])
            return Said(self.say("who_question", person="", predicate=text), head.everything + actions)
        name = self.name(kind, second.last.step)
        slots = {**self.routes.slots(first), "second": later["verb"], "second_noun": later["noun"], "x": name.text}
        text = self.say("elapsed", slots, born=born, life=life)
        return Said(text, name.actions + first.outward + name.actions + second.outward + op("spread"))

    def about_photo(self, _: Kind) -> Said:
        kind = self.rng.choice(self._pictured_kinds)
        count = self.rng.choice((1, 1, 2, 2, 3, 3, 4, 5))
        self.pictured = list(dict.fromkeys(self.example(kind) for _ in range(count)))
        place = self.rng.choice(PLACES + ("left_1", "right_1") * 2) if self.pictured[1:] else "photo"
        one, everyone = Said(self.say(place), op(place)), Said(self.say("photo_all"), op("photo"))
        if self.pictured[1:] and self.chance(0.1):
            side, name = self.rng.choice(("next_left", "next_right")), self.named(self.rng.choice(self.pictured))
            one = Said(self.say(side, x=name.text), name.actions + op(side))
        match self.pick({"who": 2, "all": 1, "about": 4, "holds": 1, "among": 3, "count": 1.5, "share": 1}):
            case "who":
                short = re.sub(r"^the (person|man|woman|one) ", "", one.text)
                return Said(self.say("who_pictured", x=one.text, short=short), one.actions)
            case "all":
                return Said(self.say("who_all"), everyone.actions)
            case "about":
                return self._about(self.routes.draw(kind, "any", self._askable), one)
            case "holds":
                return self._holds(one, kind)
            case "share":
                return self._shared(kind, everyone)
            case "among" if self.chance(0.5):
                predicate = self._comparison(kind)[1]
                text = self.say("among_pictured", x=everyone.text, predicate=predicate.text)
                return Said(text, everyone.actions + predicate.actions)
            case form:
                clause = self.clause(kind, 0, True)
                text = self.say(f"{form}_pictured", x=everyone.text, predicate=clause.text)
                narrowed = everyone.actions + clause.actions + op("both") * (not clause.measures)
                return Said(text, narrowed + op("count") * (form == "count"))
