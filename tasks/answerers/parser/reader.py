"""From a question's text to its sheet."""

import re

import numpy as np

from hyperqa.tasks.answerers.family import Asked
from hyperqa.tasks.answerers.parser.features import Features, word_features
from hyperqa.tasks.answerers.parser.grid import Grid
from hyperqa.tasks.answerers.parser.matching import Hits, Match, Matcher
from hyperqa.tasks.answerers.parser.names import Name, NameOffer
from hyperqa.tasks.answerers.parser.sheet import Floats, Sheet
from hyperqa.tasks.answerers.parser.shortlist import Shortlist
from hyperqa.tasks.answerers.parser.tokens import Given, read_words
from hyperqa.tasks.language.words import CUES, FUNCTION
from hyperqa.tasks.linking.links import PICTURED
from hyperqa.tasks.linking.mentions import Mention, Token
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import Amount, Item
from hyperqa.tasks.programs.menu import Menu
from hyperqa.tasks.programs.nodes import Step, forward_step
from hyperqa.tasks.programs.photos import PHOTO


class Reader:
    def __init__(self, matcher: Matcher) -> None:
        self.matcher = matcher
        self.schema = matcher.schema
        self.thresholds: list[Amount] = []  # amounts that a wording only implies
        self.wordings: tuple[str, ...] = ()  # the ops that word a result
        self._offer = NameOffer(matcher)
        self._shortlist = Shortlist(matcher)
        self._features = Features(matcher.vocabulary)
        self._grid = Grid(matcher)

    def item_names(self) -> list[str]:
        return self._features.item_names(self.thresholds)

    def _likeness(self, tokens: list[Token]) -> Floats:
        likeness = np.zeros((len(tokens), len(self.matcher.terms)), np.float32)
        for place, token in enumerate(tokens):
            if token.word and token.word not in FUNCTION:
                likeness[place] = self.matcher.likeness(token.word)
        return likeness

    def _starts(self, names: list[Name], hits: Hits) -> list[Item]:
        """Among many relations that mean nearly the same, a name takes those that it has, or the very one asked for."""
        if not self.schema.is_large:
            return [name.item for name in names]
        said = {item for (_, item), found in hits.items() if Match.OWN in found and found.get(Match.PART) == 1}
        asked = {forward_step(item) for item in said if item < self.matcher.first_class}
        return [name.item._replace(only=name.steps | asked) for name in names]

    def read(
        self,
        text: str,
        people: nodes.Pictured | None = None,
        given: list[Given] | None = None,
        needed: list[Step] | None = None,
    ) -> Sheet:
        """`needed` steps are sure to be on the menu."""
        words = read_words(text, given or [], self.matcher, self._offer)
        hits = self.matcher.hits([token.stem for token in words.tokens])
        likeness = self._likeness(words.tokens)
        pictured = [self._offer.name(Mention(0, 0, (), "exact"), list(people.codes))] if people else []
        steps, classes = self._shortlist.choose(hits, likeness, words.names + pictured, needed or [])
        amounts = [Amount(quantity, text[quantity.start : quantity.end]) for quantity in words.quantities]
        menu = Menu(
            self.schema,
            self._starts(words.names, hits),
            amounts + self.thresholds,
            classes,
            steps,
            pictured[0].item._replace(node=people) if pictured else None,
            self.wordings,
        )
        action_features, item_rows = self._features.of_menu(menu, words.names, len(self.thresholds))
        return Sheet(
            text=text,
            tokens=words.tokens,
            names=words.names,
            hits=hits,
            menu=menu,
            word_features=word_features(text, words),
            action_features=action_features,
            item_rows=item_rows,
            matches=self._grid.fill(menu, words, hits, likeness),
            is_cut=words.is_cut,
        )

    def _with_topics(self, text: str, topics: list[tuple[int, int | None, int | None]]) -> tuple[str, list[Given]]:
        """A topic may stand in the question as its id. One that is not there at all is added at the end."""
        given = []
        for code, start, end in topics:
            if start is None or end is None:
                entity = self.schema.world.id_of(code)
                is_spelt = re.search(rf"(?<!\w){re.escape(entity)}(?!\w)", text)
                said = entity if is_spelt else self.schema.world.name(code)
                text = text if is_spelt else f"{text.rstrip('? ')} {said}"
                start = is_spelt.start() if is_spelt else len(text) - len(said)
                end = start + len(said)
            given.append(Given(code, start, end))
        return text, given

    def _in_named_photo(self, sheet: Sheet) -> Sheet:
        """ "Who is on the left in 42.jpg?" is read as if that photo were given with the question."""
        world = self.schema.world
        photos = [name.mention for name in sheet.names if world.class_of(name.mention.codes[0]) == PHOTO]
        if len(photos) != 1 or not any("place" in CUES.get(token.stem, ()) for token in sheet.tokens):
            return sheet
        rows = world.knowledge["places"].filter(image=world.name(photos[0].codes[0])).drop_nulls("position")
        if rows.is_empty():
            return sheet
        people = nodes.Pictured(tuple(rows["entity"]), tuple(rows["position"]), rows["out_of"][0])
        return self.read(sheet.text.replace(sheet.said(photos[0].first, photos[0].last), "the photo"), people)

    def read_all(self, asked: Asked) -> list[Sheet]:
        """With the people in each question's photo, and the names that its source or its brackets settle."""
        placed: dict[int, list[tuple[int, int, int]]] = {}
        topics: dict[int, list[tuple[int, int | None, int | None]]] = {}
        links = asked.links["question", "entity", "source", "position", "out_of", "start", "end"]
        for question, code, source, position, out_of, start, end in links.iter_rows():
            if source in PICTURED and position is not None:
                placed.setdefault(question, []).append((position, code, out_of))
            elif source == "given":
                topics.setdefault(question, []).append((code, start, end))
        sheets = []
        for number, text in enumerate(asked.questions["text"].to_list()):
            people = None
            if number in placed:
                places, codes, sizes = zip(*sorted(placed[number]), strict=True)
                people = nodes.Pictured(codes, places, sizes[0])
            text, given = self._with_topics(text, topics.get(number, []))
            sheet = self.read(text, people, given)
            sheets.append(self._in_named_photo(sheet) if self.schema.world.photos and not people else sheet)
        return sheets
