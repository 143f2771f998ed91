"""Answering new questions with a loaded model."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from hyperqa.tasks.answerers.checkpoint import load_checkpoint
from hyperqa.tasks.answerers.family import Asked
from hyperqa.tasks.asking.new_photos import Photos
from hyperqa.tasks.asking.overruling import overruled
from hyperqa.tasks.asking.teaching import checked_question, stored_teachings
from hyperqa.tasks.experiments.runs import append_tables, open_knowledge
from hyperqa.tasks.experiments.scoring import NO_ANSWER, best_answers, new_id, ranked_answers, relinked
from hyperqa.tasks.experiments.taught import in_force, question_keys, unbracketed
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.text import answer_key, clean
from hyperqa.tasks.linking.links import PICTURED, link_questions
from hyperqa.tasks.readers.growing import frame_of
from hyperqa.tasks.readers.source import Source
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.manifest import Manifest
from hyperqa.warehouse.outputs import check_output, new_output
from hyperqa.warehouse.schemas import SCHEMAS, conform

Result = dict[str, Any]  # what `ask --json` prints
Row = dict[str, Any]
_VERDICT = ("reading", "sql", "unsure", "reason")  # said once of a question, and not of each answer
_NOTHING_FOUND = {"reading": None, "sql": None, "unsure": True, "reason": NO_ANSWER, "taught": None}
_BLANK: Row = {name: [] for name, kind in SCHEMAS["questions"].items() if kind == pl.List} | {"question_id": "1"}
_WRITERS = {".csv": "write_csv", ".tsv": "write_csv", ".jsonl": "write_ndjson", ".parquet": "write_parquet"}
col = pl.col


@dataclass(frozen=True)
class Question:
    text: str
    image: str | None = None
    entities: Sequence[str] = ()
    choices: Sequence[str] = ()
    folder: Path | None = None  # where `image` may be a file. With none, it can only be a photo of the warehouse


class _Prepared(NamedTuple):
    row: Row  # of `questions`
    knowledge: Knowledge  # with its photo's rows
    places: pl.DataFrame
    may_be_taught: bool


def _by_question(frame: pl.DataFrame) -> dict[int, list[Row]]:
    rows = defaultdict(list)
    for row in frame.to_dicts():
        rows[row["question"]].append(row)
    return rows


def _links_used(links: list[Row], answers: list[Row]) -> list[Row]:
    """For a model that finds its own names, those that it took stand in place of all that the question could hold."""
    named = answers[0]["named"] if answers else None
    if named is None:
        return links
    given = {link["entity"] for link in links if link["source"] == "given"}
    taken = [
        {"entity": code, "source": "given" if code in given else "question", "position": None}
        for code in dict.fromkeys(named)
    ]
    return taken + [link for link in links if link["source"] in PICTURED]


def _shown(answer: Row) -> Row:
    return {
        **{name: answer[name] for name in ("answer", "probability", "in_set", "operator", "reading")},
        "evidence": answer["evidence"] or [],
        "whole_set": answer.get("whole_set"),
        "boxes": json.loads(answer["boxes"] or "[]"),
    }


class Answerer:
    """A checkpoint and one commit's tables, loaded once for any number of questions. Use it from one thread."""

    def __init__(self, store: Warehouse, run: str | None = None, manifest: Manifest | None = None) -> None:
        self.store, self.manifest = store, manifest or store.manifest()
        self.checkpoint = load_checkpoint(store.checkpoint_folder(run))
        self.checkpoint.answering_family()
        self.knowledge = open_knowledge(store, self.manifest)
        self.photos = Photos(self.knowledge, self.manifest)
        self.take_up_teachings(self.manifest)

    def take_up_teachings(self, manifest: Manifest) -> None:
        """Those of a later commit, with nothing else loaded again."""
        self._taught = in_force(stored_teachings(self.store, manifest))

    def _given(self, text: str, entities: list[str]) -> tuple[list[str], list[int]]:
        """Split entities into topics and, for a model that learned from photos, the people in an unseen one."""
        names, resolved = self.knowledge.names, []
        for name in entities:
            if not (codes := names.resolve(name)):
                raise UserError(
                    f"No entity is called {name!r}. The nearest names: {', '.join(names.nearest(name)) or 'none'}."
                )
            resolved.append(codes[0])
        as_people = self.checkpoint.settings["pictured"] and not all(names.locate(code, text) for code in resolved)
        return ([], resolved) if as_people else (entities, [])

    def _prepared(self, question: Question) -> _Prepared:
        text, bracketed = unbracketed(self.knowledge.names, checked_question(question.text))
        given, people = self._given(text, [clean(name) for name in question.entities])
        row = _BLANK | {"text": text, "entities": [*bracketed, *given], "choices": list(map(clean, question.choices))}
        image, knowledge, places = question.image, self.knowledge, conform("places")
        if image:
            knowledge, problems = self.photos.look([image], *filter(None, [question.folder]))
            if problems:
                raise UserError(f"Photo {image}: {problems[image]}.")
            places = knowledge["places"]
        if people:
            image = image or "photo"
            placed = {"entity": people, "position": range(1, len(people) + 1), "out_of": len(people)}
            places = conform("places", pl.DataFrame(placed | {"image": image, "source": "photo", "score": 1.0}))
        return _Prepared(row | {"image": image or None}, knowledge, places, not question.entities)

    def _linked(self, knowledge: Knowledge, questions: pl.DataFrame, places: pl.DataFrame) -> Asked:
        links = link_questions(knowledge, questions, places, knowledge["scene_objects"], every_name=True)
        return relinked(self.checkpoint, knowledge, Asked(questions, links))

    def _ranked(self, knowledge: Knowledge, asked: Asked, may_be_taught: list[bool]) -> pl.DataFrame:
        """The model's answers, and the user's where they taught one. It must be among any choices."""
        teachings = {}
        keys = question_keys(asked.questions, knowledge["photos"]) if self._taught else []
        for number, key in enumerate(keys):
            if may_be_taught[number] and (teaching := self._taught.get(key)):
                choices = set(map(answer_key, asked.questions["choices"][number]))
                if not choices or choices.issuperset(map(answer_key, teaching["answers"])):
                    teachings[number] = teaching
        return overruled(ranked_answers(self.checkpoint, knowledge, asked), teachings)

    def _results(self, together: list[_Prepared]) -> list[Result]:
        """For questions that share their photo, or have none."""
        _, knowledge, places, _ = together[0]
        numbered = [each.row | {"question": number} for number, each in enumerate(together)]
        asked = self._linked(knowledge, frame_of(numbered, SCHEMAS["questions"]), places)
        answers = _by_question(self._ranked(knowledge, asked, [each.may_be_taught for each in together]))
        links = _by_question(asked.links["question", "entity", "source", "position"])
        used = [_links_used(links[number], answers[number]) for number in range(len(together))]
        rows = self.knowledge.entity_rows([link["entity"] for some in used for link in some])
        entities = {code: (entity, name) for code, entity, name in rows["code", "entity", "name"].iter_rows()}
        return [
            self._result(each.row["text"], answers[number], used[number], entities)
            for number, each in enumerate(together)
        ]

    def _result(self, text: str, answers: list[Row], links: list[Row], entities: dict[int, tuple[str, str]]) -> Result:
        verdict = {name: answers[0][name] for name in (*_VERDICT, "taught")} if answers else _NOTHING_FOUND
        result = {"question": text, "run_id": self.checkpoint.run_id, **verdict}
        found = [_shown(answer) for answer in answers if answer["answer"] is not None]
        if not (links or found):
            return result | {"entities": [], "answers": [], "suggestions": self.knowledge.names.nearest(text)}
        linked = [
            {"entity": entity, "name": name, "source": link["source"], "position": link["position"]}
            for link in links
            for entity, name in [entities[link["entity"]]]
        ]
        names = list(dict.fromkeys(link["name"] for link in linked))
        return result | {"entities": names, "links": linked, "answers": found}

    def ask_many(self, questions: Sequence[Question]) -> list[Result | UserError]:
        """Far cheaper for each question than `ask`. A question that is at fault gets its error, and spoils no other."""
        results: dict[int, Result | UserError] = {}
        plain: dict[int, _Prepared] = {}
        for number, question in enumerate(questions):
            try:
                prepared = self._prepared(question)
                if prepared.row["image"]:
                    (results[number],) = self._results([prepared])
                else:
                    plain[number] = prepared
            except UserError as error:
                results[number] = error
        if plain:
            results.update(zip(plain, self._results(list(plain.values())), strict=True))
        return [results[number] for number in range(len(questions))]

    def ask_and_look(self, question: Question) -> tuple[Result, Knowledge]:
        """The answer, and the tables with what was seen in its photo."""
        prepared = self._prepared(question)
        return self._results([prepared])[0], prepared.knowledge

    def ask(
        self,
        question: str,
        image: str | Path | None = None,
        entities: list[str] | None = None,
        choices: list[str] | None = None,
        card: str | Path | None = None,
    ) -> Result:
        """Ranked answers with their evidence or, if nothing links, the nearest names."""
        if card:
            check_output(self.store, Path(card))
        name = self.photos.name_of(image) if image else None
        result, knowledge = self.ask_and_look(Question(question, name, entities or (), choices or (), Path()))
        if card:
            from hyperqa.tasks.report.card import write_card

            write_card(knowledge, self.manifest, result, name, Path(card))
        return result

    def predict(self, file: str | Path, out: str | Path | None = None) -> dict[str, Any]:
        """Answer a file of questions into the `predictions` table and, with `out`, into a file too."""
        from hyperqa.tasks.readers.tables import read_questions

        file = Path(file)
        out = Path(out) if out else None
        if out and (out.suffix.lower() not in _WRITERS or out.resolve() == file.resolve()):
            raise UserError(f"--out names a new file that ends in one of {', '.join(_WRITERS)}.")
        if out:
            check_output(self.store, out)
        source = Source()
        read_questions(file, source)
        source.refuse_if_mostly_bad()
        may_be_taught = [not row["entities"] for row in source.questions.values()]
        for row in source.questions.values():
            row["text"], bracketed = unbracketed(self.knowledge.names, row["text"])
            row["entities"] += bracketed
        questions = source.question_table()
        knowledge, problems = self.photos.look(
            questions["image"].drop_nulls().unique().to_list(), file.parent, file.parent / "images"
        )
        source.rejects += [(image, None, f"{image}: {reason}") for image, reason in sorted(problems.items())]
        asked = self._linked(knowledge, questions, knowledge["places"])
        evaluation_id = new_id()
        rows = best_answers(asked, self._ranked(knowledge, asked, may_be_taught)).with_columns(
            run_id=pl.lit(self.checkpoint.run_id), evaluation_id=pl.lit(evaluation_id), part=pl.lit("predict")
        )
        with self.store.writing():
            manifest = self.store.manifest()
            append_tables(self.store, manifest, predictions=rows)
            self.store.commit(manifest)
        table = rows.select(
            "question_id", "text", "answer", "answers", "probability", "operator", "evidence", *_VERDICT
        )
        if out:
            with new_output(self.store, out) as path:
                export(table, path)
        return {
            "run_id": self.checkpoint.run_id,
            "evaluation_id": evaluation_id,
            "questions": len(rows),
            "unanswered": int((rows["unsure"] | rows["answer"].is_null()).sum()),
            "rejects": [{"line": line, "reason": reason} for _, line, reason in source.rejects],
            "predictions": table.to_dicts(),
        }


def export(table: pl.DataFrame, out: Path) -> None:
    suffix, options = out.suffix.lower(), {}
    if suffix in (".csv", ".tsv"):
        options = {"separator": "," if suffix == ".csv" else "\t"}
        chain = pl.element().list.join(" > ")
        table = table.with_columns(col("answers").list.join("|"), col("evidence").list.eval(chain).list.join("; "))
        # A spreadsheet would run such a cell as a formula.
        formula = col(pl.String).str.contains(r"^[=+\-@]") & ~col(pl.String).str.contains(r"^[+-]?[\d.,-]+$")
        table = table.with_columns(pl.when(formula).then("'" + col(pl.String)).otherwise(col(pl.String)).name.keep())
    with out.open("wb") as file:
        getattr(table, _WRITERS[suffix])(file, **options)
