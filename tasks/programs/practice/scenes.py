"""Practice questions about what happens in photos. They pass through figures, which nobody ever speaks of."""

from hyperqa.tasks.language.grammar import Unsayable
from hyperqa.tasks.language.words import plural
from hyperqa.tasks.programs.actions import Action
from hyperqa.tasks.programs.nodes import Step, opposite
from hyperqa.tasks.programs.practice.judging import Judging
from hyperqa.tasks.programs.practice.speaker import Said, op
from hyperqa.tasks.programs.schema import Kind, bits

_SHAPES = {"photos": 10, "count_photos": 3, "any_photo": 1, "who": 4, "what": 4, "about": 2, "holds": 1, "count": 1.5}


def _steps(*steps: Step) -> list[Action]:
    return [("step", step) for step in steps]


class Scenes(Judging):
    def _figures_of(self, kinds: list[Kind], depth: int, many: bool = False) -> Said:
        """A name or a description, and the actions for the figures that depict it."""
        photos = self.schema.world.photos
        if not photos or not kinds:
            raise Unsayable
        kind, back = self.rng.choice(kinds), opposite(photos.depicts)
        if depth and self.chance(0.5):
            said = self.described(kind, depth, choosing=0, least=0)
            said = said._replace(text=f"{self.rng.choice(('a', 'a', 'the', ''))} {said.text}")
        else:
            said = self.named(self.example(kind, back), many)
        return Said(said.text, said.actions + _steps(back))

    def about_scene(self, _: Kind) -> Said:
        photos = self.schema.world.photos
        assert photos
        depicted = list(bits(self.schema.arrives[photos.depicts]))
        people = [kind for kind in depicted if kind in self._pictured_kinds]
        objects = [kind for kind in depicted if kind not in people]
        shape = self.pick(_SHAPES)
        thing = self._figures_of(objects, 0, many=shape == "count")
        if shape == "count":
            return Said(self.say("scene_count", x=thing.text), thing.actions + op("count"))
        predicates = [step for step in photos.predicates.values() if self.schema.edges[step]]
        if not predicates:
            raise Unsayable
        step = self.rng.choices(predicates, [self.schema.edges[step] ** 0.5 for step in predicates])[0]
        verb = self.rng.choice(self.routes.phrase(step, "verbs"))
        predicate = f"{verb} {self.rng.choice(('a', 'a', 'the', ''))} {thing.text}"
        doers = thing.actions + _steps(opposite(step))
        if shape == "who":
            return Said(self.say("scene_who", predicate=predicate), doers)
        if shape == "about" and people:
            route = self.routes.draw(self.rng.choice(people), "any", self._askable)
            return self._about(route, Said(self.say("scene_one", predicate=predicate), doers + _steps(photos.depicts)))
        doer = self._figures_of(people, 2) if people and self.chance(0.75) else self._figures_of(objects, 0)
        if shape == "what":
            return Said(self.say("scene_what", verb=verb, x=doer.text), doer.actions + _steps(step))
        both = doer.actions + doers + op("both")
        if shape == "holds":
            return Said(self.say("yes_no", predicate=predicate, x=doer.text), both + op("exists"))
        noun = self.rng.choice(self.kind_nouns(next(bits(self.schema.arrives[photos.seen_in]))))
        slots = {"photo": noun, "photos": plural(noun), "x": doer.text, "predicate": predicate}
        phrase = self.say("scene_photos", slots)
        seen = both + _steps(photos.seen_in)
        if shape == "count_photos":
            return Said(self.say("count", bare_x=phrase), seen + op("count"))
        if shape == "any_photo":
            return Said(self.say("exists", bare_x=phrase), seen + op("exists"))
        return Said(self.say("list", x=phrase) if self.chance(0.7) else self.say("scene_which", slots), seen)
