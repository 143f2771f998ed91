"""Practice questions that ask for things, counts and totals."""

from hyperqa.tasks.language.grammar import Slots, Unsayable, inflect
from hyperqa.tasks.programs.nodes import opposite
from hyperqa.tasks.programs.practice.phrases import Clause, Phrases, meaning
from hyperqa.tasks.programs.practice.routes import Route
from hyperqa.tasks.programs.practice.speaker import Said, op
from hyperqa.tasks.programs.schema import Kind

DEPTH = 2  # of phrases within phrases


class Asking(Phrases):
    _people: list[Kind]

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

    def closest(self, kind: Kind) -> Said:
        """ "Who appears most with Ann?" """
        said = self.companions(kind, "companion_most")
        return Said(self.say("who_question", self._person(kind), predicate=said.text), said.actions + op("commonest"))

    def commonest(self, kind: Kind) -> Said:
        route = Route((self.routes.draw_link(kind, "thing"),))
        several, high = self._several(kind), self.chance(0.8)
        among = f"{self.rng.choice(('among', 'of', 'for', 'in'))} {several.text}"
        common = self.say("most_common" if high else "least_common")
        text = self.say("commonest", self.routes.slots(route), common=common, among=among)
        actions = several.actions if among.split()[-1] in text else self.silent_head(kind, []).everything
        return Said(text, actions + route.outward + op("commonest" if high else "rarest"))
