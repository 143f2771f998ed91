"""Practice questions that compare two things, want a yes or no, or are about the people in a photo."""

import re

from hyperqa.tasks.language.grammar import Unsayable
from hyperqa.tasks.language.words import plural
from hyperqa.tasks.programs.actions import PLACES
from hyperqa.tasks.programs.nodes import Step
from hyperqa.tasks.programs.practice.asking import Asking
from hyperqa.tasks.programs.practice.phrases import meaning
from hyperqa.tasks.programs.practice.routes import Route
from hyperqa.tasks.programs.practice.speaker import Said, op
from hyperqa.tasks.programs.schema import Kind


class Judging(Asking):
    _kind_list: list[Kind]
    _kind_weights: list[float]
    _pictured_kinds: list[Kind]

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
