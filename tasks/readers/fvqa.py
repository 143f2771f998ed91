"""FVQA (Wang et al. 2018). A question's supporting fact gives its answer away, so it is never read."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from rapidfuzz import fuzz

from hyperqa.tasks.language.text import clean, name_key, singulars, without_article
from hyperqa.tasks.readers.files import find, numbered_lines, read_json_object, require
from hyperqa.tasks.readers.source import Layout, Source
from hyperqa.tasks.readers.tables import read_concepts, table_file

_QUESTIONS, _FACTS = "all_qs_dict_release.json", "all_fact_triples_release.json"
_PHRASE = re.compile(r"\[\[(.*?)\]\]")


class _Spellings:
    """Joins labels that differ in case, article or plural, as the three merged knowledge bases' do."""

    def __init__(self, labels: Iterable[str]) -> None:
        counts = Counter(labels)
        self._keys = {without_article(name_key(label)) for label in counts}
        self._usual: dict[str, str] = {}
        for label in sorted(counts, key=lambda label: (len(label), -counts[label], label)):
            self._usual.setdefault(self._key(label), label)

    def _key(self, label: str) -> str:
        key = without_article(name_key(label))
        return next((single for single in singulars(key) if single in self._keys), key) or label

    def usual(self, label: str) -> str:
        key = self._key(label)
        return next((self._usual[form] for form in (key, f"{key}s", f"{key}es") if form in self._usual), label)


def _release(folder: Path) -> Path:
    return find(folder, "new_dataset_release") or folder


def _triple(fact: dict[str, str]) -> list[str]:
    """Labels are lemmas ("color lip"), and answers are not, so the fact's own sentence names its ends where it can."""
    ends = [clean(fact[field]).removeprefix("Category:") for field in ("e1_label", "e2_label")]
    phrases = [clean(phrase).removeprefix("Category:") for phrase in _PHRASE.findall(fact.get("surface") or "")]
    if len(phrases) == 2 and all(phrases):
        ends = max(
            phrases, phrases[::-1], key=lambda order: sum(map(fuzz.ratio, map(name_key, order), map(name_key, ends)))
        )
    return [ends[0], clean(fact["r"]), ends[1]]


def _read_facts(path: Path, source: Source) -> _Spellings:
    for key, fact in read_json_object(path).items():
        try:
            source.add_fact(path.name, None, _triple(fact))
        except (KeyError, TypeError, AttributeError) as error:
            source.reject(path.name, None, f"fact {key} is malformed ({type(error).__name__}: {error})")
    spellings = _Spellings(label for head, _, tail in source.facts for label in (head, tail))
    source.facts = [(spellings.usual(head), relation, spellings.usual(tail)) for head, relation, tail in source.facts]
    return spellings


def recognises(folder: Path) -> bool:
    return bool(find(_release(folder), _QUESTIONS))


def layout(folder: Path, subset: str | None) -> Layout:
    questions, facts = require(_release(folder), _QUESTIONS), require(_release(folder), _FACTS)
    lists = find(folder, "Name_Lists") or folder
    tests = [path for fold in range(5) if (path := find(lists, f"test_list_{fold}.txt"))]
    concepts = table_file(folder, "concepts")

    def read() -> Source:
        source = Source()
        spellings = _read_facts(facts, source)
        held_out = [{line.strip() for _, line in numbered_lines(path)} for path in tests]
        for key, record in read_json_object(questions).items():
            try:
                image, text, answer = (clean(str(record[field])) for field in ("img_file", "question", "answer"))
            except (KeyError, TypeError) as error:
                source.reject(questions.name, None, f"question {key} is malformed ({type(error).__name__}: {error})")
                continue
            source.add_question(
                questions.name,
                None,
                key,
                text,
                answers=[spellings.usual(answer)] if answer else [],
                image=image,
                categories=[str(record[field]) for field in ("visual_concept", "kb_source") if record.get(field)],
                folds=["test" if image in images else "train" for images in held_out],
            )
        if concepts:
            read_concepts(concepts, source)
        return source

    files = [questions, facts, *tests, *([concepts] if concepts else [])]
    return Layout(files, read, "FVQA", 1, find(_release(folder), "images"))
