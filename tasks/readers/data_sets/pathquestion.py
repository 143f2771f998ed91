"""PathQuestion and PathQuestion-Large (Zhou et al. 2018)."""

from pathlib import Path

from hyperqa.tasks.language.text import clean
from hyperqa.tasks.readers.files import find, numbered_lines, require
from hyperqa.tasks.readers.source import Layout, Source

# Each subset's depth, and its pairs of question and fact files.
SUBSETS = {
    "PQ-2H": (2, {"PQ-2H": "2H-kb"}),
    "PQ-3H": (3, {"PQ-3H": "3H-kb"}),
    "PQ-M": (3, {"PQ-2H": "2H-kb", "PQ-3H": "3H-kb"}),
    "PQL-2H": (2, {"PQL-2H": "PQL2-KB"}),
    "PQL-3H": (3, {"PQL-3H": "PQL3-KB"}),
    "PQL-3H-More": (3, {"PQL-3H_more": "PQL3-KB"}),
    "PQL-M": (3, {"PQL-2H": "PQL2-KB", "PQL-3H": "PQL3-KB"}),
}


def subsets(folder: Path) -> list[str]:
    return [name for name, (_, pairs) in SUBSETS.items() if all(find(folder, f"{file}.txt") for file in pairs)]


def recognises(folder: Path) -> bool:
    return bool(subsets(folder))


def parse_answers(field: str) -> list[str]:
    """Split `a1(a1/a2/)`. Names hold brackets too, so the list opens where what precedes it is one of its members."""
    if field.endswith("/)"):
        for place in (place for place, character in enumerate(field) if character == "("):
            first, listed = field[:place], field[place + 1 : -1]
            if f"/{first}/" in f"/{listed}":
                others = f"/{listed}".replace(f"/{first}/", "/", 1).split("/")
                return list(dict.fromkeys([first, *filter(None, others)]))
    return []


def _read_questions(path: Path, stem: str, source: Source) -> None:
    for line, text in numbered_lines(path, source):
        question, answer, chain, *_ = [*map(clean, text.split("\t")), "", ""]
        if answers := parse_answers(answer):
            relations = chain.split("#<end>")[0].split("#")[1::2]
            source.add_question(path.name, line, f"{stem}:{line}", question, answers=answers, gold_relations=relations)
        else:
            source.reject(path.name, line, "expected question<TAB>answer(a1/a2/)<TAB>path")


def layout(folder: Path, subset: str | None) -> Layout:
    hops, pairs = SUBSETS[str(subset)]
    questions = {stem: require(folder, f"{stem}.txt") for stem in pairs}
    facts = [require(folder, f"{stem}.txt") for stem in pairs.values()]

    def fill(source: Source) -> None:
        for path in facts:
            for line, text in numbered_lines(path, source):
                source.add_fact(path.name, line, [clean(field) for field in text.rstrip().split("\t")])
        for stem, path in questions.items():
            _read_questions(path, stem, source)

    return Layout([*facts, *questions.values()], fill, str(subset), hops)
