"""How answered questions word a result that is no entity: "4 years", "Aye", "Person in the left"."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.programs import nodes
from hyperqa.tasks.programs.actions import FORMATS, Item, is_values
from hyperqa.tasks.programs.executor import Result
from hyperqa.tasks.programs.sql import spell
from hyperqa.warehouse.views import literal

MIN_USES = 3
YEAR = r"^-?\d{4}|\d{4}$"
TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
_NUMBERED = re.compile(r"(\D*?)((?<!\w)-?\d+(?:,\d{3})*(?:\.\d+)?)(\D*)")


def split_number(answer: str) -> tuple[list[str], float] | None:
    """ "4 years" is the number 4 in the format ["", " years"]."""
    match = _NUMBERED.fullmatch(answer)
    return ([match[1], match[3]], float(match[2].replace(",", ""))) if match else None


def outcome(item: Item, result: Result, sheet: Sheet) -> str | None:
    """The key under which a truth, or some of a photo's people, has a word."""
    if isinstance(result, bool):
        return str(result)
    people = sheet.menu.people and sheet.menu.people.node
    if item.wording == "by_place" and isinstance(people, nodes.Pictured) and isinstance(result, np.ndarray):
        members = set(result.tolist())
        places = [place for code, place in zip(people.codes, people.places, strict=True) if code in members]
        return f"{places} of {people.out_of}" if members <= set(people.codes) else None
    return None


def asks_year(sheet: Sheet, item: Item) -> bool:
    """Whether the question wants only the year of the dates that a program gives."""
    if not (
        isinstance(item.node, nodes.Follow)
        and is_values(sheet.menu.schema, item)
        and sheet.menu.schema.dated[item.node.step]
    ):
        return False
    words = [token.word for token in sheet.tokens]
    return any(word in ("year", "years") and after != "" for word, after in zip(words, [*words[1:], "?"], strict=True))


def year_in(date: str) -> str:
    return match[0] if (match := re.search(YEAR, date)) else date


@dataclass
class Wordings:
    formats: list[list[str]] = field(default_factory=list)  # the text before and after a number
    words: dict[str, str] = field(default_factory=dict)  # by `outcome`

    @classmethod
    def of(cls, answers: list[str]) -> "Wordings":
        """What the answers that name no entity show at first sight. The search for programs adds the rest."""
        common = Counter(answers).most_common()
        forms = Counter(tuple(split[0]) for answer in answers if (split := split_number(answer)) and any(split[0]))
        formats = [list(form) for form, count in forms.most_common(len(FORMATS)) if count >= MIN_USES]
        return cls(formats, {str(TRUTHS[word.lower()]): word for word, _ in reversed(common) if word.lower() in TRUTHS})

    def ops(self) -> tuple[str, ...]:
        by_place = any(key not in ("True", "False") for key in self.words)
        return (*FORMATS[: len(self.formats)], *["by_place"] * by_place)

    def text(self, item: Item, result: Result, sheet: Sheet) -> str | None:
        """None for a set that is given by its members' names, and where there is no number."""
        if isinstance(result, bool):
            return self.words.get(str(result), "yes" if result else "no")
        if isinstance(result, float):
            before, after = self.formats[FORMATS.index(item.wording)] if item.wording else ("", "")
            return before + spell(result) + after
        return self.words.get(outcome(item, result, sheet) or "")

    def query(self, sheet: Sheet, item: Item, plain: str) -> str:
        """A program's query, made to word its answers as `text` does. People given by their places stay names."""
        if asks_year(sheet, item):
            worded = f"DISTINCT coalesce(nullif(regexp_extract(answer, {literal(YEAR)}), ''), answer)"
        elif isinstance(item.node, nodes.Truth) and self.words.keys() & {"True", "False"}:
            yes, no = (literal(self.words.get(key, word)) for key, word in (("True", "yes"), ("False", "no")))
            worded = f"if(answer = 'yes', {yes}, {no})"
        elif item.wording in FORMATS:
            before, after = map(literal, self.formats[FORMATS.index(item.wording)])
            worded = f"{before} || regexp_replace(answer::VARCHAR, '[.]0$', '') || {after}"
        else:
            return plain
        return f"SELECT {worded} AS answer FROM (\n{plain}\n) AS plain(answer)"
