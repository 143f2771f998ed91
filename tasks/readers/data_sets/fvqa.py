"""FVQA (Wang et al. 2018). A question's supporting fact gives its answer away, so it is never read."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import polars as pl
from rapidfuzz import fuzz

from hyperqa.tasks.language.text import clean, name_key, singulars, without_article
from hyperqa.tasks.readers.files import find, numbered_lines, read_json_object, require
from hyperqa.tasks.readers.named_files import read_file_as
from hyperqa.tasks.readers.source import Layout, Source
from hyperqa.tasks.readers.tables import table_file

_QUESTIONS = "all_qs_dict_release.json"
_FACTS = "all_fact_triples_release.json"
_WITHOUT_CONCEPTS = (
    "missing: the questions are about what a photo shows, so far fewer can be answered without this file, or photos "
    "and --scenes detect. docs/data-sets.md says where to get it"
)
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
    for key, fact in read_json_object(path, source).items():
        try:
            source.add_fact(path.name, None, _triple(fact))
        except (KeyError, TypeError, AttributeError) as error:
            source.reject(path.name, None, f"fact {key} is malformed ({type(error).__name__}: {error})")
    facts = source.facts.take()
    labels = pl.concat([facts["head"], facts["tail"]])
    spellings = _Spellings(labels)
    usual = {label: spellings.usual(label) for label in labels.unique()}
    source.facts.add_frame(facts.with_columns(pl.col("head", "tail").replace(usual)))
    return spellings


def recognises(folder: Path) -> bool:
    return bool(find(_release(folder), _QUESTIONS))


def layout(folder: Path, subset: str | None) -> Layout:
    questions = require(_release(folder), _QUESTIONS)
    facts = require(_release(folder), _FACTS)
    lists = find(folder, "Name_Lists") or folder
    tests = [path for fold in range(5) if (path := find(lists, f"test_list_{fold}.txt"))]
    concepts = table_file(folder, "concepts")

    def fill(source: Source) -> None:
        spellings = _read_facts(facts, source)
        held_out = [{line.strip() for _, line in numbered_lines(path, source)} for path in tests]
        for key, record in read_json_object(questions, source).items():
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
            read_file_as("concepts", concepts, source)
        else:
            source.note("concepts.jsonl", _WITHOUT_CONCEPTS)

    files = [questions, facts, *tests, *([concepts] if concepts else [])]
    photo_folders = dict.fromkeys(path for parent in (_release(folder), folder) if (path := find(parent, "images")))
    first = next(iter(photo_folders), None)
    return Layout(files, fill, "FVQA", hops=1, images=first, more_images=tuple(photo_folders)[1:])
