"""Answering new questions with a loaded model."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from hyperqa.tasks.answerers.checkpoint import load_checkpoint
from hyperqa.tasks.answerers.family import Asked
from hyperqa.tasks.asking.new_photos import Photos
from hyperqa.tasks.experiments.runs import append_tables, open_knowledge
from hyperqa.tasks.experiments.scoring import NO_ANSWER, best_answers, new_id, ranked_answers, relinked
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.text import clean
from hyperqa.tasks.linking.links import PICTURED, link_questions
from hyperqa.tasks.readers.source import Source
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.outputs import check_output, new_output
from hyperqa.warehouse.schemas import conform

_VERDICT = ("reading", "sql", "unsure", "reason")  # said once of a question, and not of each answer
_BRACKETED = re.compile(r"\[([^\[\]]+)\]")
_WRITERS = {".csv": "write_csv", ".tsv": "write_csv", ".jsonl": "write_ndjson", ".parquet": "write_parquet"}
col = pl.col


def _links_used(links: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """For a model that finds its own names, those that it took stand in place of all that the question could hold."""
    named = answers["named"][0] if len(answers) else None
    if named is None:
        return links
    sources = dict(links["entity", "source"].iter_rows())
    pictured = links.filter(col("source").is_in(PICTURED))["entity", "source", "position"].rows()
    taken = [(code, "given" if sources.get(code) == "given" else "question", None) for code in dict.fromkeys(named)]
    return pl.DataFrame(taken + pictured, {"entity": pl.Int32, "source": pl.String, "position": pl.Int32}, orient="row")


class Answerer:
    """A checkpoint and one commit's tables, loaded once for any number of questions."""

    def __init__(self, store: Warehouse, run: str | None = None) -> None:
        self.store, self.manifest = store, store.manifest()
        self.checkpoint = load_checkpoint(store.checkpoint_folder(run))
        self.checkpoint.answering_family()
        self.knowledge = open_knowledge(store, self.manifest)
        self._photos = Photos(self.knowledge, self.manifest)

    def _unbracketed(self, text: str) -> tuple[str, list[str]]:
        """Square brackets around a name make it the link."""
        names = [name for name in _BRACKETED.findall(text) if self.knowledge.names.resolve(name)]
        return _BRACKETED.sub(lambda match: match[1] if match[1] in names else match[0], text), names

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

    def _linked(self, knowledge: Knowledge, questions: pl.DataFrame, places: pl.DataFrame) -> Asked:
        links = link_questions(knowledge, questions, places, knowledge["scene_objects"], every_name=True)
        return relinked(self.checkpoint, knowledge, Asked(questions, links))

    def ask(
        self,
        question: str,
        image: str | Path | None = None,
        entities: list[str] | None = None,
        choices: list[str] | None = None,
        card: str | Path | None = None,
    ) -> dict[str, Any]:
        """Ranked answers with their evidence or, if nothing links, the nearest names."""
        if card:
            check_output(self.store, Path(card))
        source = Source()
        text, bracketed = self._unbracketed(clean(question))
        given, people = self._given(text, [clean(name) for name in entities or []])
        image = image and self._photos.name_of(image)
        name = str(image or "photo") if image or people else None
        source.add_question(
            "question",
            None,
            "1",
            text,
            entities=[*bracketed, *given],
            choices=[clean(choice) for choice in choices or []],
        )
        if source.rejects:
            raise UserError(f"{source.rejects[0][2].capitalize()}.")
        knowledge, problems = self._photos.look([str(image)], Path()) if image else (self.knowledge, {})
        if problems:
            raise UserError(f"--image {image}: {problems[str(image)]}.")
        places = knowledge["places"] if image else conform("places")
        if people:
            placed = {"entity": people, "position": range(1, len(people) + 1), "out_of": len(people)}
            places = conform("places", pl.DataFrame(placed | {"image": name, "source": "photo", "score": 1.0}))
        questions = source.question_table().with_columns(image=pl.lit(name, pl.String))
        asked = self._linked(knowledge, questions, places)
        answers = ranked_answers(self.checkpoint, knowledge, asked)
        links = _links_used(asked.links, answers)
        result: dict[str, Any] = {"question": text, "run_id": self.checkpoint.run_id}
        if answers.is_empty():
            result |= {"reading": None, "sql": None, "unsure": True, "reason": NO_ANSWER}
        else:
            result |= {name: answers[name][0] for name in _VERDICT}
        if links.is_empty() and answers["answer"].is_null().all():
            result |= {"entities": [], "answers": [], "suggestions": self.knowledge.names.nearest(text)}
        else:
            result |= self._found(links, answers)
        if card:
            from hyperqa.tasks.report.card import write_card

            write_card(knowledge, self.manifest, result, image, Path(card))
        return result

    def _found(self, links: pl.DataFrame, answers: pl.DataFrame) -> dict[str, Any]:
        linked = self.knowledge.entity_rows(links["entity"])["entity", "name"].hstack(links["source", "position"])
        found = answers.filter(col("answer").is_not_null()).with_columns(col("evidence").fill_null([]))
        return {
            "entities": linked["name"].unique(maintain_order=True).to_list(),
            "links": linked.to_dicts(),
            "answers": found.select("answer", "probability", "in_set", "operator", "evidence").to_dicts(),
        }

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
        for row in source.questions.values():
            row["text"], bracketed = self._unbracketed(row["text"])
            row["entities"] += bracketed
        questions = source.question_table()
        knowledge, problems = self._photos.look(
            questions["image"].drop_nulls().unique().to_list(), file.parent, file.parent / "images"
        )
        source.rejects += [(image, None, f"{image}: {reason}") for image, reason in sorted(problems.items())]
        asked = self._linked(knowledge, questions, knowledge["places"])
        evaluation_id = new_id()
        rows = best_answers(asked, ranked_answers(self.checkpoint, knowledge, asked)).with_columns(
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
