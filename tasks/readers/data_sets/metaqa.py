"""MetaQA (Zhang et al. 2018)."""

import re
from pathlib import Path

from hyperqa.tasks.language.text import clean
from hyperqa.tasks.readers.files import find, numbered_lines, require
from hyperqa.tasks.readers.source import Layout, Source

_PARTS = {"qa_train.txt": "train", "qa_dev.txt": "val", "qa_test.txt": "test"}
_TOPIC = re.compile(r"\[(.+)\]")


def _question_files(folder: Path, subset: str) -> dict[str, Path]:
    return {part: path for name, part in _PARTS.items() if (path := find(folder / subset / "vanilla", name))}


def subsets(folder: Path) -> list[str]:
    return [subset for subset in ("1-hop", "2-hop", "3-hop") if _question_files(folder, subset)]


def recognises(folder: Path) -> bool:
    return bool(find(folder, "kb.txt") and subsets(folder))


def layout(folder: Path, subset: str | None) -> Layout:
    facts = require(folder, "kb.txt")
    questions = _question_files(folder, str(subset))

    def fill(source: Source) -> None:
        for line, text in numbered_lines(facts, source):
            source.add_fact(facts.name, line, [clean(field) for field in text.split("|")])
        for part, path in questions.items():
            for line, text in numbered_lines(path, source):
                question, _, answers = text.partition("\t")
                if not answers.strip():
                    source.reject(path.name, line, "expected question<TAB>a1|a2")
                    continue
                source.add_question(
                    path.name,
                    line,
                    f"{part}:{line}",
                    clean(_TOPIC.sub(r"\1", question)),
                    answers=[clean(answer) for answer in answers.split("|") if answer.strip()],
                    entities=[clean(topic) for topic in _TOPIC.findall(question)],
                    folds=[part] if {"train", "test"} <= questions.keys() else [],  # one file alone is no split
                )

    return Layout([facts, *questions.values()], fill, f"MetaQA-{subset}", int(str(subset)[0]))
