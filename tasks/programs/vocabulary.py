"""The words for each of a schema's relations and classes."""

from collections import defaultdict
from functools import cache

import numpy as np

from hyperqa.tasks.graph.classes import THING
from hyperqa.tasks.language import roles
from hyperqa.tasks.language.lexicon import Role, Terms, broad_kind, class_terms, plain_names, relation_terms
from hyperqa.tasks.language.text import as_words, class_name, name_key
from hyperqa.tasks.language.words import PREPOSITIONS, base_form, gerund, plural
from hyperqa.tasks.programs.nodes import Step, forward_step, is_forward, opposite, relation_of
from hyperqa.tasks.programs.schema import Kinds, Schema, bits

_WIDER = {"organization": ["company", "business", "firm"], "work": ["title"]}
_NEVER_WHO = {"work", "event", "transaction", "food", "drink", "substance", "device", "vehicle"}
_BACKWARD: dict[Role, Role] = {"nouns": "converse", "verbs": "back"}


class Vocabulary:
    def __init__(self, schema: Schema, lexicon: bool = True) -> None:
        self.schema, world = schema, schema.world
        glossary: dict[str, list[str]] = defaultdict(list)
        for term, aliases in world.knowledge["glossary"]["term", "aliases"].rows():
            glossary[name_key(class_name(term))] += aliases or []

        def aliases_of(*names: str) -> list[str]:
            return [alias for name in dict.fromkeys(names) for alias in glossary.get(name_key(class_name(name)), [])]

        self.relations = [
            relation_terms(name, value_type, aliases_of(name, *plain_names(name)), lexicon)
            for name, value_type in zip(world.relations, world.value_types, strict=True)
        ]
        self.classes = [class_terms(name, aliases_of(name), lexicon) for name in schema.classes]
        self.is_unnamed = [name == THING or name.startswith(f"{THING} with ") for name in schema.classes]
        for terms, name, unnamed in zip(self.classes, schema.classes, self.is_unnamed, strict=True):
            if unnamed:
                terms.phrases["nouns"] = aliases_of(name)
        # A relation such as `type` says again what the classes say.
        self.typing = {
            number
            for number, name in enumerate(world.relations)
            if world.value_types[number] == "entity" and (roles.gives_type(name) or roles.gives_superclass(name))
        }
        self.scene_steps: set[Step] = set()  # those to and from the figures in photos
        self.silent: set[Step] = set()  # of those, the ones that no question words
        self._word_scenes()
        self._yield_to_owners()
        for number, terms in enumerate(self.relations):
            if set(terms.phrases["nouns"][:1]) & set(terms.phrases["converse"]):
                schema.mutual.add(forward_step(number))
        self.broad_kinds = cache(self._broad_kinds)
        self.nameless: Kinds = sum(1 << kind for kind in range(1, schema.first_value_kind) if self._is_nameless(kind))

    def _word_scenes(self) -> None:
        """A scene's predicate is a verb, whatever its shape: "be holding", "be on", "have"."""
        photos = self.schema.world.photos
        if not photos or not self.schema.edges[photos.depicts]:
            return
        for name, step in photos.predicates.items():
            first, _, rest = as_words(name).partition(" ")
            is_state = first.endswith(("ing", "ed")) or first in PREPOSITIONS or bool(rest)
            verbs = (
                [f"be {first} {rest}"]
                if is_state
                else [{"has": "have"}.get(first, base_form(first)), f"be {gerund(base_form(first))}"]
            )
            terms = self.relations[relation_of(step)] = Terms(as_words(name))
            terms.add("verbs", *map(str.strip, verbs), source=terms.own)
        for step in (photos.depicts, photos.seen_in):
            self.relations[relation_of(step)] = Terms(self.schema.world.relations[relation_of(step)])
            self.silent |= {step, opposite(step)}
        self.scene_steps = self.silent | {way for step in photos.predicates.values() for way in (step, opposite(step))}

    def _is_nameless(self, kind: int) -> bool:
        """Whether a kind's members go by a number or by what they join, as an order's lines do."""
        links = self.schema.links.get(kind)
        names = self.schema.world.names(np.array(links[0].origins[:8], np.int32)) if links else []
        nouns = tuple(f"{self.classes[number].name} " for number in self.schema.classes_of[kind])
        is_joining = (
            len({link.target for link in links or [] if link.single and link.target < self.schema.first_value_kind}) > 1
        )
        numbered = [
            name.isdigit() or " / " in name or (is_joining and name.lower().startswith(nouns)) for name in names
        ]
        return 2 * sum(numbered) > len(names)

    def may_be_who(self, kinds: Kinds) -> bool:
        return bool(kinds & ~self.nameless) and not self.broad_kinds(kinds & ~self.nameless) <= _NEVER_WHO

    def _yield_to_owners(self) -> None:
        """Where things have both a `city` and a `ship city`, the word "city" is the first one's."""
        leaves = self.schema.leaves
        owners: dict[str, Kinds] = defaultdict(int)
        holders: dict[str, Kinds] = defaultdict(int)
        for number, terms in enumerate(self.relations):
            for phrase in (phrase for phrases in terms.phrases.values() for phrase in phrases):
                owners[phrase] |= leaves[forward_step(number)] * (phrase in terms.own)
                holders[phrase] |= leaves[forward_step(number)] * (phrase not in terms.borrowed)
        for number, terms in enumerate(self.relations):
            heads = leaves[forward_step(number)]
            for role in ("nouns", "verbs", "back", "asks"):
                terms.phrases[role] = [
                    phrase
                    for phrase in terms.phrases[role]
                    if phrase in terms.own or heads & ~(holders if phrase in terms.borrowed else owners)[phrase]
                ]

    def of_step(self, step: Step) -> Terms:
        return self.relations[relation_of(step)]

    def phrases(self, step: Step, role: Role) -> list[str]:
        """For a step from A to B: B is A's noun, and A verbs B. The other roles are those of a forward step."""
        phrases = self.of_step(step).phrases
        if is_forward(step):
            return phrases[role]
        return phrases[_BACKWARD[role]] if role in _BACKWARD else []

    def wide_nouns(self, kinds: list[int]) -> set[str]:
        """Nouns so wide that they hold any of these kinds: "companies" for suppliers."""
        broad = {kind for number in kinds for kind in self.broad_kinds(1 << number) if kind}
        nouns = {noun for kind in broad for noun in class_terms(kind, []).phrases["nouns"] + _WIDER.get(kind, [])}
        return nouns | set(map(plural, nouns))

    def _broad_kinds(self, kinds: Kinds) -> set[str | None]:
        """Whether these are people, places and so on; None for those of which the words do not say."""
        found: set[str | None] = set()
        for kind in bits(kinds):
            relation = self.schema.value_relation(kind)
            if relation is None:
                nouns = [self.classes[number].name for number in self.schema.classes_of[kind]]
            elif self.relations[relation].name.endswith(" by"):
                nouns = ["person"]
            elif roles.points_at_place(self.relations[relation].name):
                nouns = ["place"]
            else:
                nouns = self.relations[relation].phrases["nouns"][:2]
            found |= set(filter(None, map(broad_kind, nouns))) or {None}
        return found
