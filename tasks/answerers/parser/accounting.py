"""Whether a program accounts for every word of its question. One that ignores a word answers some other question."""

import numpy as np

from hyperqa.tasks.answerers.parser.beam import Parse
from hyperqa.tasks.answerers.parser.matching import DIRECT, Match, Matcher
from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.language.lexicon import broad_kind, lexicon_stems
from hyperqa.tasks.language.words import CUES, FUNCTION, LIGHT, stem, stems
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import OPS, PLACES, Item, is_values
from hyperqa.tasks.programs.nodes import is_forward, relation_of
from hyperqa.tasks.programs.schema import Kinds, bits

Taught = dict[str, list[str]]  # for a stem, what answered questions have shown it to go with: see `uses`
ALIKE = 0.42  # a word beyond the lexicon means a relation whose name's vector is this near
_IN_LEXICON = 0.15  # and one that the lexicon has for something else must be nearer still
_USUAL = 0.3
_ALTERNATIVES = {"either", "at_least", "at_most", "onward", "is_in", "exists", "not"}
_AUXILIARIES = frozenset("is are was were do does did has have had can could will would may isn didn doesn".split())  # noqa: SIM905
_ASKING = frozenset("what which who whom whose when where how".split())  # noqa: SIM905
_TIMES = frozenset(stems("time date year day month season hour period era"))
_SETTLEMENTS = frozenset(stems("city town village"))
_QUESTION_WORDS = ("when", "where", "who", "whom", "how")
_OF_NUMBERS = frozenset(stems("most fewest least more fewer less number amount count many popular common frequent top"))
_PLACE_WORDS = ("where", "place", "locat")
# An op that no word calls for was made up by the model.
_NEED_A_WORD = frozenset(
    "not above below at_least at_most greatest least most fewest mean_greatest mean_least commonest rarest".split()  # noqa: SIM905
    + "count sum mean spread share onward".split()  # noqa: SIM905
)
_SAID_BY_DEGREE = frozenset("above below at_least at_most greatest least most fewest spread not".split())  # noqa: SIM905


def uses(sheet: Sheet, actions: tuple[int, ...] | list[int]) -> set[str]:
    """A program's ops, relations and classes, by names that hold in any commit."""
    schema, used = sheet.menu.schema, set()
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
        self.matcher, self.schema, self.sheet, self.taught = matcher, matcher.schema, sheet, taught
        self.actions = list(parse.actions)
        self.result: Item = parse.stacks[-1][-1]
        self.items = [stack[-1] for stack in parse.stacks[1:]]
        menu = sheet.menu
        self.steps = [int(menu.steps[action - menu.first_step]) for action in self.actions if action >= menu.first_step]
        self.traits = {OPS[action] for action in self.actions if action < menu.first_name}
        measured = [step for step in self.steps if self.schema.to_values[step] or self.schema.from_values[step]]
        self.traits |= {"value"} if measured else set()
        self.traits |= {"dated"} if any(self.schema.dated[step] for step in measured) else set()
        self.traits |= {"photo"} if self.traits & {*PLACES, "next_left", "next_right"} else set()
        self.traits |= {"same"} if "others" in self.traits else set()
        self.traits |= {"direct"} if "onward" not in self.traits else set()
        if any(isinstance(item.node, nodes.Having) for item in self.items):
            self.traits.add("tally")
        self.matches = sheet.matches[self.actions].max(0)  # T F
        self._values = {
            name.mention.first
            for name in sheet.names
            if name.mention.first == name.mention.last and name.mention.how != "part"
        }
        self._unknown = np.array([not matcher.is_known(token.stem) for token in sheet.tokens])
        self._uses = uses(sheet, parse.actions) if taught else set()

    def _is_of(self, kinds: Kinds) -> bool:
        """Whether the program at some point holds just things of these kinds."""
        origins = [self.schema.leaves[item.node.step] for item in self.items if isinstance(item.node, nodes.Reached)]
        return any(held and not held & ~kinds for held in [*(item.kinds for item in self.items), *origins]) or any(
            item.kinds & kinds
            for item, action in zip(self.items, self.actions, strict=True)
            if action < self.sheet.menu.first_amount and action >= self.sheet.menu.first_name
        )

    def _names_a_class(self, place: int, word: str) -> bool:
        first_class, schema = self.matcher.first_class, self.schema
        items = [item for (hit, item), found in self.sheet.hits.items() if hit == place and min(found) < DIRECT]
        is_taken = place in self._values or self._is_column_word(place)
        if is_taken and not self._is_class_name(place) and stem(word) not in LIGHT:
            return False
        if any(item >= first_class and self._is_of(schema.class_kinds[item - first_class]) for item in items):
            return True
        if any(item >= first_class for item in items) or broad_kind(word) is None:
            return False
        # The data has no word for these things, so the asker's will do, as will "company" for a supplier.
        vocabulary = self.matcher.vocabulary
        held = [kind for item in self.items for kind in bits(item.kinds) if schema.value_relation(kind) is None]
        unnamed = any(all(vocabulary.is_unnamed[number] for number in schema.classes_of[kind]) for kind in held)
        if broad_kind(word) == "place" and not items:  # where all that is known is that they are places
            unnamed |= (
                any([schema.classes[number] for number in schema.classes_of[kind]] == ["place"] for kind in held)
                and stem(word) in _SETTLEMENTS
            )
        return (unnamed and not items) or (word in vocabulary.wide_nouns(held))

    def _names_a_value(self, place: int) -> bool:
        """ "the Jazz genre" says what a name is, wherever the program takes it."""
        items = [item for (hit, item), found in self.sheet.hits.items() if hit == place and Match.NOUN in found]
        kinds = [1 << self.schema.first_value_kind + item for item in items if item < self.matcher.first_class]
        return any(item.kinds == kind for item in self.items for kind in kinds)

    def _fits_question_word(self, place: int) -> bool:
        """ "When" asks for a date, "how" for a number, "where" for a place, and "who" for someone."""
        word, result, vocabulary = self.sheet.tokens[place].stem, self.result, self.matcher.vocabulary
        if place > 1 and word in FUNCTION:  # then it more likely opens a clause
            return True
        is_value = is_values(self.schema, result)
        is_number = is_value or isinstance(result.node, nodes.Number)
        is_date = is_value and bool(self.schema.dated[self.steps[-1]])
        if self.matches[place, Match.ASK]:
            return True
        if word == "how":
            following = self.sheet.tokens[place + 1 : place + 2]
            return (is_number and not is_date) or (
                not is_number and any(token.word in _AUXILIARIES for token in following)
            )
        if word == "when":
            relation = self.matcher.terms[relation_of(self.steps[-1])].name if self.steps else ""
            return is_date or bool(_TIMES.intersection(stems(relation)))
        if word in _PLACE_WORDS:
            return not is_number and vocabulary.broad_kinds(result.kinds) != {"person"}
        return not is_number and vocabulary.may_be_who(result.kinds)

    def _is_matched(self, place: int) -> bool:
        """Whether an action stands for the word. "The father of the father" needs two."""
        matches, word = self.matches[place], self.sheet.tokens[place].stem
        if matches[Match.SPAN] or not matches[: Match.SPAN].any():
            return bool(matches[Match.SPAN])
        # A word that is some value's whole name is that, before it is a loose word for something else.
        if not matches[Match.OWN] and not matches[Match.PART] and place in self._values and word not in LIGHT:
            return False
        if (
            not matches[Match.OWN]
            and not matches[Match.LONG]
            and not matches[Match.PART]
            and self._is_class_name(place)
        ):
            return False
        repeats = sum(token.stem == word for token in self.sheet.tokens[: place + 1])
        by_action = self.sheet.matches[self.actions, place, : Match.SPAN].any(1).sum() if repeats > 1 else 1
        return by_action >= repeats or not matches[Match.OWN] or bool(matches[Match.LONG])

    def _is_class_name(self, place: int) -> bool:
        return any(
            hit == place and Match.OWN in found and Match.CLASS in found and Match.LONG not in found
            for (hit, _), found in self.sheet.hits.items()
        )

    def _counts_values(self, place: int) -> bool:
        """Whether "how many" is followed by what the last value counts, as in "how many pages"."""
        menu = self.sheet.menu
        measures = [
            action
            for action in self.actions
            if action >= menu.first_step and self.schema.to_values[menu.steps[action - menu.first_step]]
        ]
        following = self.sheet.matches[measures[-1:], place + 1 : place + 4]
        return bool(
            following[..., [Match.UNIT, Match.NOUN, Match.ASK, Match.PART]].any()
            or (following[..., Match.LIKE] >= ALIKE).any()
        ) or not is_values(self.schema, self.result)

    def _answers_cue(self, place: int, word: str) -> bool:
        traits = CUES.get(word, frozenset()) & self.traits
        if word == stem("many") and traits == {"value"}:
            return self._counts_values(place)
        if traits <= {"most", "fewest"} and word not in _OF_NUMBERS and "value" not in self.traits:
            # "the longest river" is not "the most rivers", but "the largest number of rivers" is.
            return bool(traits) and any(token.stem in _OF_NUMBERS for token in self.sheet.tokens)
        return bool(traits)

    def _is_column_word(self, place: int) -> bool:
        """Whether a word that is often empty, such as "type", is here the name of a relation or a class."""
        return any(
            hit == place and Match.OWN in found and Match.LONG not in found and found.keys() & {Match.NOUN, Match.CLASS}
            for (hit, _), found in self.sheet.hits.items()
        )

    def _is_explained(self, place: int) -> bool:
        token = self.sheet.tokens[place]
        word = token.stem
        if self._uses.intersection(self.taught.get(word, ())):
            return True
        if word in _QUESTION_WORDS:
            return self._fits_question_word(place)
        if word in ("per", "each") and self.sheet.tokens[place + 1 :] and self._is_column_word(place + 1):
            return bool(self.matches[place + 1, Match.LONG])  # an answer for each is a table, which no program gives
        if word == "or":
            return bool(self.traits & _ALTERNATIVES or self.matches[place, Match.SPAN])
        if word in FUNCTION or self._is_matched(place) or self.sheet.said(place, place).lower() == "one":
            return True
        if not word:
            return False
        if self._names_a_class(place, token.word) or self._names_a_value(place) or self._answers_cue(place, word):
            return True
        if word in _PLACE_WORDS and token.word != "located" and not self._fits_question_word(place):
            return False
        if word in LIGHT or word in _PLACE_WORDS:
            return not self._is_column_word(place) or place == 0 or word in ("name", "person")
        least = ALIKE + _IN_LEXICON * (word in lexicon_stems())
        return word not in CUES and not self.matcher.is_known(word) and self.matches[place, Match.LIKE] >= least

    def unexplained(self) -> list[int]:
        """The places of the words that nothing in the program stands for."""
        return [place for place in range(len(self.sheet.tokens)) if not self._is_explained(place)]

    def _is_idle(self, action: int, before: Item) -> bool:
        """Whether a step tests for a relation that is followed anyway, or rests on an adjective that suits another."""
        menu, matches = self.sheet.menu, self.sheet.matches
        if before.form == "any":
            return self.actions.count(action) > 1 and "not" not in self.traits
        degrees = matches[:, :, [Match.HIGH, Match.LOW]].max((1, 2))
        if not degrees[action] or matches[action][:, [Match.NOUN, Match.VERB, Match.UNIT, Match.PART]].any():
            return False
        rivals = self.schema.steps_from(before.kinds)[menu.steps] & self.schema.to_values[menu.steps]
        return before.form != "amount" and bool(degrees[menu.first_step :][rivals].max(initial=0) > degrees[action])

    def _uncalled_steps(self, called: set[str]) -> list[str]:
        """A step may go unsaid if it is the usual way between two kinds, or if a number calls for it."""
        menu, schema, unsaid = self.sheet.menu, self.schema, []
        for action, before, item in zip(self.actions, [None, *self.items], self.items, strict=False):
            if action < menu.first_step or before is None:
                continue
            step, matches = int(menu.steps[action - menu.first_step]), self.sheet.matches[action]
            relation = schema.world.relations[relation_of(step)]
            if relation in called:
                continue
            if self._is_idle(action, before):
                unsaid.append(f'"{self.matcher.terms[relation_of(step)].name}"')
            if matches[:, :DIRECT].any() or (matches[:, Match.LIKE] >= ALIKE)[self._unknown].any():
                continue
            is_only_way = isinstance(before.node, nodes.Named) and matches[:, Match.FITS].any()
            if before.form == "any":
                goes_unsaid = (
                    any(self._is_class_name(place) for place in np.flatnonzero(matches[:, Match.NEAR]))
                    and schema.usual[step] > _USUAL
                )
            elif before.form == "amount":
                goes_unsaid = bool(matches[:, Match.FITS].any())
            elif (
                before.form == "set"
                and item.form == "set"
                and item.kinds & before.kinds & schema.entity_kinds
                and not schema.to_values[step]
            ):
                goes_unsaid = bool(matches[:, Match.LINK].any()) or item.kinds != before.kinds
            elif schema.to_values[step]:
                goes_unsaid = schema.dated[step] or (
                    before.form == "measure" and sum(schema.steps_from(before.kinds) & schema.to_values) == 1
                )
                goes_unsaid = goes_unsaid and bool(called & {"dated", "greatest", "least", "above", "below", "spread"})
            elif item is self.result or self.items[-2] is item:  # what is asked for must at least be hinted at
                is_hinted = matches[:, Match.ARRIVES].any() or called & {"asked"} or not is_forward(step)
                goes_unsaid = bool(is_hinted) and (schema.usual[step] > _USUAL or is_only_way)
            else:
                goes_unsaid = schema.from_values[step] or schema.usual[step] > _USUAL or is_only_way
            unsaid += [] if goes_unsaid else [f'"{self.matcher.terms[relation_of(step)].name}"']
        return unsaid

    def uncalled(self) -> list[str]:
        """The ops and relations that no word calls for."""
        words = [token.stem for token in self.sheet.tokens]
        called = {trait for word in words for trait in CUES.get(word, ())}
        called |= {use.removeprefix("op ") for word in words for use in self.taught.get(word, ())}
        if self.matches[:, [Match.HIGH, Match.LOW]].any():
            called |= _SAID_BY_DEGREE
        called |= {"at_least", "at_most"} if {"by", "up", "from"}.intersection(words) else set()
        called |= {"dated"} if "when" in words else set()
        called |= {"asked"} if {"who", "whom", "where", "person"}.intersection(words) else set()
        return sorted((self.traits & _NEED_A_WORD) - called) + self._uncalled_steps(called) + self._wrong_shape(called)

    def _wrong_shape(self, called: set[str]) -> list[str]:
        """A question that opens with "is" or "did" wants yes or no, and no other does."""
        words = [token.word for token in self.sheet.tokens]
        is_request = words[0] in ("can", "could", "would", "do", "will", "may") and words[1:2] in (["you"], ["i"])
        is_polar = words[0] in _AUXILIARIES
        if isinstance(self.result.node, nodes.Truth):
            may_be_polar = not _AUXILIARIES.isdisjoint(words[:3]) and _ASKING.isdisjoint(words[:2])
            is_called = (
                may_be_polar
                or {"whether", "if", "true", "any"}.intersection(words)
                or called & {"is_in", "all_in", "exists", "share"}
            )
            return [] if is_called else ["a yes or no"]
        return ["a list"] if is_polar and not is_request and "or" not in words and not self.taught else []
