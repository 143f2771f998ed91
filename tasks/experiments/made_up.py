"""Made-up knowledge bases for the starting weights: the schemas of `english/worlds.toml`, and random ones."""

from collections.abc import Iterator
from random import Random

import polars as pl

from hyperqa.tasks.language import english

WorldSchema = dict[str, str]  # as in `worlds.toml`
Fact = tuple[str, str, str]
_SYLLABLES = [consonant + vowel for consonant in "bdgklmnprstvz" for vowel in "aeiou"]
_TARGETS = {"number": ["number"], "date": ["date", "year"], "flag": ["flag"], "thing": ["text", "text*"]}
_FULL, _SPARSE = (1, 1, 0.9, 0.6, 0.3), (0.6, 0.3, 0.1, 0.1, 0.05)  # shares of rows that have a relation
_SUBCLASSES = ("major", "senior", "premium", "historic", "public", "private", "rare", "official")


def random_schema(rng: Random) -> WorldSchema:
    """Nonsense as a whole, but it puts every entry of the lexicon to use."""
    entries = list(english.load("relations").values())
    classes = rng.sample(list(english.load("classes")["same"]), rng.choice((1, 1, 2, 3, 4)))
    schema = {}
    for name in classes:
        columns = []
        for entry in rng.sample(entries[:150], 3) + rng.sample(entries, rng.randint(2, 6)):
            value_type = rng.choice(entry["type"].split("|"))
            said = (
                entry.get(rng.choice(("nouns", "nouns", "nouns", "verbs"))) or entry.get("nouns") or entry.get("verbs")
            )
            target = rng.choice(_TARGETS[value_type])
            if value_type == "thing" and rng.random() < 0.5:
                target = rng.choice(classes) + rng.choice(("", "*"))
            if said:
                columns.append(f"{rng.choice(said.split('|')[:3]).removeprefix('be ')}: {target}")
        schema[name] = ", ".join(columns)
    return schema


def encyclopaedia(rng: Random) -> WorldSchema:
    """Hundreds of relations, of which many mean nearly the same and each thing has few."""
    entries = [entry for entry in english.load("relations").values() if "nouns" in entry or "verbs" in entry]
    classes = ["person", "place", *rng.sample(list(english.load("classes")["same"])[:120], 5)]
    schema = {}
    for name in classes:
        columns = []
        for entry in rng.sample(entries[:150], 22) + rng.sample(entries, 14):
            said = rng.choice((entry.get("nouns") or entry["verbs"]).split("|")[:3]).removeprefix("be ")
            value_type = entry["type"].split("|")[0]
            target = (
                rng.choice(classes) + rng.choice(("", "*"))
                if value_type == "thing"
                else rng.choice(_TARGETS[value_type])
            )
            columns.append(f"/{name}/{rng.choice(classes)}/{said}".replace(" ", "_") + f": {target}")
        schema[name] = ", ".join(columns)
    return schema


class Filler:
    """Random rows for a schema, as untidy as real ones: with gaps, namesakes and names that are ordinary words."""

    def __init__(self, schema: WorldSchema, rng: Random) -> None:
        self.schema, self.rng = schema, rng
        self._ordinary = [noun for nouns in english.load("classes")["same"].values() for noun in nouns.split("|")]
        self.names: dict[str, str] = {}
        self.rows: dict[str, list[str]] = {}
        for name, columns in schema.items():
            is_plain = columns.startswith("!")
            prefix = f"{name} / " if rng.random() < 0.6 else ""
            self.rows[name] = [f"{name}:{number}" for number in range(rng.randint(15, 50) * (3 if is_plain else 1))]
            for row in self.rows[name]:
                self.names[row] = f"{prefix}{rng.randint(1000, 99999)}" if is_plain else self._name(name)

    def _word(self) -> str:
        return "".join(self.rng.choices(_SYLLABLES, k=self.rng.randint(2, 4))).capitalize()

    def _name(self, noun: str) -> str:
        chance = self.rng.random()
        if chance < 0.04 and self.names:
            return self.rng.choice(list(self.names.values()))
        if chance < 0.055 and self.names:
            return f"{self.rng.choice(list(self.names.values()))} {noun}"
        words = [self._word() for _ in range(self.rng.choice((1, 1, 2, 2, 3)))]
        if chance < 0.2:
            words[-1] = self.rng.choice(self._ordinary).title()
        return " ".join(words)

    def _values(self, target: str, relation: str) -> list[str]:
        rng = self.rng
        if target == "number":
            scale = 10 ** rng.choice((0.7, 1, 2, 2, 3, 4, 6))
            return [f"{scale * rng.uniform(0.1, 2):.{int(scale < 20 and rng.random() < 0.3)}f}" for _ in range(30)]
        if target in ("year", "date"):
            first = rng.randint(1800, 2010)
            days = [f"{first + rng.randint(0, 15)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}" for _ in range(30)]
            return days if target == "date" else [day[:4] for day in days]
        if target == "flag":
            return rng.choice((["yes", "no"], ["yes", "no"], ["yes", ""]))
        return self.rows.get(target) or [self._name(relation) for _ in range(rng.choice((4, 8, 40)))]

    def facts(self, typed: bool) -> Iterator[Fact]:
        rng = self.rng
        for name, columns in self.schema.items():
            subclass = rng.choice(_SUBCLASSES) if rng.random() < 0.12 else None
            for row in self.rows[name] if typed else []:
                yield row, "type", name
                if subclass and rng.random() < 0.4:
                    yield row, "type", subclass
            for column in columns.lstrip("!").split(", "):
                relation, _, target = column.rpartition(": ")
                values, filled = (
                    self._values(target.rstrip("*"), relation),
                    rng.choice(_SPARSE if relation.startswith("/") else _FULL),
                )
                for row in self.rows[name]:
                    count = (rng.randint(1, 3) if target.endswith("*") else 1) * (rng.random() < filled)
                    yield from ((row, relation, value) for value in rng.choices(values, k=count) if value)

    def tables(self, typed: bool) -> dict[str, pl.DataFrame]:
        """The files of a source, by name. Without `typed`, the build has to infer the classes."""
        return {
            "facts": pl.DataFrame(list(self.facts(typed)), ["head", "relation", "tail"], orient="row"),
            "entities": pl.DataFrame({"id": list(self.names), "name": list(self.names.values())}),
        }
