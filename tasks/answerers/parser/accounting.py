"""Whether a program accounts for every word of its question. One that ignores a word answers some other question."""

from collections.abc import Sequence

from hyperqa.tasks.answerers.parser.beam import Parse
from hyperqa.tasks.answerers.parser.matching import DIRECT, Match, Matcher
from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.language.lexicon import broad_kind, lexicon_stems
from hyperqa.tasks.language.words import AUXILIARIES, CUES, FUNCTION, LIGHT, stem, stems
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import OPS, PLACES, is_values
from hyperqa.tasks.programs.nodes import relation_of
from hyperqa.tasks.programs.schema import Kinds, bits

Taught = dict[str, list[str]]  # for a stem, what answered questions have shown it to go with: see `uses`
ALIKE = 0.42  # a word beyond the lexicon means a relation whose words' vectors are this near
_IN_LEXICON = 0.15  # and one that the lexicon has for something else must be nearer still
_QUESTION_WORDS = ("when", "where", "who", "whom", "how")
_PLACE_WORDS = stems("where place location")
_SETTLEMENTS = stems("city town village")
_TIMES = frozenset(stems("time date year day month season hour period era"))
_OF_NUMBERS = frozenset(stems("most fewest least more fewer less number amount count many popular common frequent top"))
_ALTERNATIVES = {"either", "at_least", "at_most", "onward", "is_in", "exists", "not"}
_COUNTED = [Match.UNIT, Match.NOUN, Match.ASK, Match.PART]


def uses(sheet: Sheet, actions: Sequence[int]) -> set[str]:
    """A program's ops, relations and classes, by names that hold in any commit."""
    schema = sheet.menu.schema
    used = set()
    for verb, argument in map(sheet.menu.action, actions):
        if verb == "step":
            used.add(schema.world.relations[relation_of(int(argument))])
        elif verb in ("all", "keep"):
            used.add(schema.classes[int(argument)])
        elif verb == "op" and argument != "end":
            used.add(f"op {argument}")
    return used


class Account:
    def __init__(self, matcher: Matcher, sheet: Sheet, parse: Parse, taught: Taught) -> None:
        self.matcher = matcher
        self.schema = matcher.schema
        self.sheet = sheet
        self.taught = taught
        self.actions = list(parse.actions)
        self.items = [stack[-1] for stack in parse.stacks[1:]]  # the top of the stack after each action
        self.result = self.items[-1]
        menu = sheet.menu
        self.steps = {action: menu.step_of(action) for action in self.actions if action >= menu.first_step}
        self.traits = self._traits()
        self.matches = sheet.matches[self.actions].max(0)  # T F
        self._uses = uses(sheet, parse.actions) if taught else set()
        one_word = [name.mention for name in sheet.names if name.mention.first == name.mention.last]
        self._whole_names = {mention.first for mention in one_word if mention.how != "part"}

    def _traits(self) -> set[str]:
        """What `english/words.toml` can ask of a program: its ops, and a few things that follow from them."""
        schema = self.schema
        traits = {OPS[action] for action in self.actions if action < len(OPS)}
        measured = [step for step in self.steps.values() if schema.to_values[step] or schema.from_values[step]]
        implied = {
            "value": bool(measured),
            "dated": any(schema.dated[step] for step in measured),
            "photo": bool(traits & {*PLACES, "next_left", "next_right"})
            or any(map(schema.world.is_photo_step, self.steps.values())),
            "place": bool(traits & {*PLACES, "next_left", "next_right"}),
            "same": "others" in traits,
            "direct": "onward" not in traits,
            "tally": any(isinstance(item.node, nodes.Having) for item in self.items),
        }
        return traits | {trait for trait, holds in implied.items() if holds}

    def _hits(self, place: int) -> dict[int, dict[Match, float]]:
        return {item: found for (hit, item), found in self.sheet.hits.items() if hit == place}

    def is_own_name(self, place: int, *of: Match) -> bool:
        """Whether the word is by itself the very name of a relation (NOUN) or a class (CLASS)."""
        whole = (found for found in self._hits(place).values() if Match.OWN in found and Match.LONG not in found)
        return any(match in found for found in whole for match in of)

    def _holds(self, kinds: Kinds) -> bool:
        """Whether the program at some point holds just things of these kinds."""
        held = [item.kinds for item in self.items]
        held += [self.schema.leaves[item.node.step] for item in self.items if isinstance(item.node, nodes.Reached)]
        named = filter(None, map(self.sheet.name_of, self.actions))
        return any(some and not some & ~kinds for some in held) or any(name.item.kinds & kinds for name in named)

    def _names_a_class(self, place: int, word: str) -> bool:
        schema, first_class = self.schema, self.matcher.first_class
        means_more = place in self._whole_names or self.is_own_name(place, Match.NOUN)
        if means_more and not self.is_own_name(place, Match.CLASS) and stem(word) not in LIGHT:
            return False
        items = [item for item, found in self._hits(place).items() if min(found) < DIRECT]
        if classes := [item - first_class for item in items if item >= first_class]:
            return any(self._holds(schema.class_kinds[number]) for number in classes)
        return broad_kind(word) is not None and self._is_wide_noun(word, is_free=not items)

    def _is_wide_noun(self, word: str, is_free: bool) -> bool:
        """Where the data has no word for some things, the asker's will do, as will "company" for a supplier."""
        schema, vocabulary = self.schema, self.matcher.vocabulary
        held = [kind for item in self.items for kind in bits(item.kinds & schema.entity_kinds)]
        classes = [schema.classes_of[kind] for kind in held]
        is_unnamed = any(all(vocabulary.is_unnamed[number] for number in numbers) for numbers in classes)
        is_mere_place = any([schema.classes[number] for number in numbers] == ["place"] for numbers in classes)
        fills_a_gap = is_unnamed or (is_mere_place and stem(word) in _SETTLEMENTS)
        return (is_free and fills_a_gap) or word in vocabulary.wide_nouns(held)

    def _names_a_value(self, place: int) -> bool:
        """In "the Jazz genre", "genre" says what the name is, wherever the program takes it."""
        items = [item for item, found in self._hits(place).items() if Match.NOUN in found]
        kinds = {1 << self.schema.first_value_kind + item for item in items if item < self.matcher.first_class}
        return any(item.kinds in kinds for item in self.items)

    def _fits_question_word(self, place: int) -> bool:
        """Whether the result is a date for "when", a number for "how", a place for "where" or someone for "who"."""
        word, result, vocabulary = self.sheet.tokens[place].stem, self.result, self.matcher.vocabulary
        opens_a_clause = place > 1 and word in FUNCTION
        if opens_a_clause or self.matches[place, Match.ASK]:
            return True
        last_step = result.node.step if isinstance(result.node, nodes.Follow) else 0
        is_value = is_values(self.schema, result)
        is_number = is_value or isinstance(result.node, nodes.Number)
        is_date = is_value and bool(self.schema.dated[last_step])
        if word == "how":
            asks_manner = any(token.word in AUXILIARIES for token in self.sheet.tokens[place + 1 : place + 2])
            return not is_date if is_number else asks_manner
        if word == "when":
            return is_date or bool(last_step and _TIMES.intersection(stems(vocabulary.of_step(last_step).name)))
        if word in _PLACE_WORDS:
            return not is_number and vocabulary.broad_kinds(result.kinds) != {"person"}
        return not is_number and vocabulary.may_be_who(result.kinds)

    def _is_matched(self, place: int) -> bool:
        """Whether an action stands for the word."""
        matches, word = self.matches[place], self.sheet.tokens[place].stem
        if matches[Match.SPAN] or not matches[: Match.SPAN].any():
            return bool(matches[Match.SPAN])
        if not matches[Match.OWN] and not matches[Match.PART]:
            # A word that is some value's or class's very name is that, before it is a synonym of something else.
            is_value = place in self._whole_names and word not in LIGHT
            return not is_value and (bool(matches[Match.LONG]) or not self.is_own_name(place, Match.CLASS))
        # "The father of the father" takes two steps.
        repeats = sum(token.stem == word for token in self.sheet.tokens[: place + 1])
        if repeats == 1 or not matches[Match.OWN] or matches[Match.LONG]:
            return True
        return bool(self.sheet.matches[self.actions, place, : Match.SPAN].any(1).sum() >= repeats)

    def _counts_values(self, place: int) -> bool:
        """Whether "how many" is followed by what the last value counts, as in "how many pages"."""
        if not is_values(self.schema, self.result):
            return True
        last = [action for action in self.actions if action in self.steps][-1]
        following = self.sheet.matches[last, place + 1 : place + 4]
        return bool(following[:, _COUNTED].any() or (following[:, Match.LIKE] >= ALIKE).any())

    def _answers_cue(self, place: int, word: str) -> bool:
        traits = CUES.get(word, frozenset()) & self.traits
        if word == stem("many") and traits == {"value"}:
            return self._counts_values(place)
        if traits and traits <= {"most", "fewest"} and "value" not in self.traits:
            # "The longest river" is not "the most rivers", but "the largest number of rivers" is.
            return any(token.stem in _OF_NUMBERS for token in self.sheet.tokens)
        return bool(traits)

    def _is_small_word_explained(self, place: int, word: str) -> bool:
        if word in _QUESTION_WORDS:
            return self._fits_question_word(place)
        if word == "or":
            return bool(self.traits & _ALTERNATIVES or self.matches[place, Match.SPAN])
        if word in ("per", "each") and self.is_own_name(place + 1, Match.NOUN, Match.CLASS):
            return bool(self.matches[place + 1, Match.LONG])  # an answer for each is a table, which no program gives
        return True

    def lacks_own_step(self, place: int) -> bool:
        """Among many relations, `track` and `tracks` may both exist. One that is named to the letter must be used."""
        tokens, text = self.sheet.tokens, self.sheet.text
        word = tokens[place].word
        if not self.schema.is_large or not any(
            item < self.matcher.first_class and self.matcher.terms[item].name == word for item in self._hits(place)
        ):
            return False
        # After "the", "of" or a possessive, and not as a part of a longer name.
        naming = [
            other
            for other in range(1, place + 1)
            if tokens[other].word == word
            and tokens[other - 1].word in ("the", "of", "s")
            and not text.startswith("_", tokens[other].end)
        ]
        used = [
            self.matcher.vocabulary.of_step(self.steps[action]).name for action in self.actions if action in self.steps
        ]
        return place in naming and len(naming) > used.count(word)

    def _is_explained(self, place: int) -> bool:
        token = self.sheet.tokens[place]
        word = token.stem
        if self.lacks_own_step(place):
            return False
        if self._uses and self._uses.intersection(self.taught.get(self.sheet.key(place), ())):
            return True
        if word in FUNCTION:
            return self._is_small_word_explained(place, word)
        if self._is_matched(place) or not word:
            return self._is_matched(place) or self.sheet.said(place, place).lower() == "one"
        if self._names_a_class(place, token.word) or self._names_a_value(place) or self._answers_cue(place, word):
            return True
        if word in _PLACE_WORDS and token.word != "located" and not self._fits_question_word(place):
            return False
        if word in LIGHT or word in _PLACE_WORDS:  # unless, like "type", it is here the name of a column
            return place == 0 or word in ("name", "person") or not self.is_own_name(place, Match.NOUN, Match.CLASS)
        least = ALIKE + _IN_LEXICON * (word in lexicon_stems())
        return not self.matcher.is_known(word) and bool(self.matches[place, Match.LIKE] >= least)

    def unexplained(self) -> list[int]:
        """The places of the words that nothing in the program stands for."""
        return [place for place in range(len(self.sheet.tokens)) if not self._is_explained(place)]
