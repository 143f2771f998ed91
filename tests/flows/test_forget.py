"""After `forget`, no file of the warehouse holds the person, and everything else is as if they had never been there."""

import json
import re
import shutil

import polars as pl
import pytest

from helpers import FACTS, ROOT, make_source, rows, small_archive, write_csv
from hyperqa.flows import api
from hyperqa.flows.cli import main
from hyperqa.tasks.building.forgetting.scrubbing import ENTITY_CODE
from hyperqa.tasks.experiments.runs import train_run
from hyperqa.tasks.language.words import stem
from hyperqa.tasks.options import TrainOptions
from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.columns import COLUMNS, Code

EVERYTHING = ["FROM facts", "FROM entities", "FROM hyperedges", "FROM routes", "FROM links", "FROM questions"]


def holders(warehouse, pattern):
    """The files that hold a text, however they are packed."""

    def content(path):
        if path.suffix == ".parquet":
            return str(pl.read_parquet(path).rows())
        if path.suffix == ".json":
            return str(json.loads(path.read_bytes()))
        return path.read_bytes().decode(errors="ignore")

    return [path.name for path in warehouse.rglob("*") if path.is_file() and re.search(pattern, content(path), re.I)]


def views(warehouse, queries=EVERYTHING):
    return [rows(f"{query} ORDER BY ALL", warehouse) for query in queries]


def test_a_person_leaves_every_table_version_and_checkpoint_and_stays_out(trained, sample, tmp_path):
    api.build(sample, warehouse=trained, hops=2)  # so that older versions lie about
    api.sql("FROM facts", out=tmp_path / "all.csv", warehouse=trained)
    api.predict(write_csv(tmp_path / "new.csv", ["question"], [["Who's FRIDA KAHLO's spouse?"]]), warehouse=trained)
    assert len(holders(trained, "kahlo")) > 4

    result = api.forget("frida kahlo", warehouse=trained)
    api.predict(tmp_path / "new.csv", warehouse=trained)
    assert holders(trained, "kahlo|frida") == []
    assert {str(sample / "facts.csv"), str(sample / "questions.csv")} <= set(result["source_files"])
    assert result["outputs"] == [str(tmp_path / "all.csv")]
    assert api.ask("Where was Alan Turing born?", warehouse=trained)["answers"][0]["answer"] == "London"
    api.report(out=tmp_path / "report.html", warehouse=trained)
    assert "Kahlo" not in (tmp_path / "report.html").read_text("utf-8")

    forgotten = views(trained)
    api.build(warehouse=trained)
    assert holders(trained, "kahlo|frida") == [] and views(trained) == forgotten
    assert all(stage["skipped"] for stage in api.build(warehouse=trained)["stages"].values())
    assert main(["forget", "Frida Kahlo", "--undo", "--warehouse", str(trained)]) == 0
    api.build(warehouse=trained)
    assert rows("SELECT count(*) FROM entities WHERE name = 'Frida Kahlo'", trained) == [(1,)]


def test_the_default_model_loses_the_stems_of_a_name_and_still_answers(tmp_path, warehouse):
    """Its checkpoint is edited to hold the name in every place that can. "Longer" is the grammar's word, and stays."""
    facts = [*FACTS, ("Mercedes Longer", "born in", "Paris"), ("Mercedes Longer", "father", "Émile Zola")]
    api.build(make_source(tmp_path / "source", facts), warehouse=warehouse)
    run = api.train(warehouse=warehouse, settings={"practice": 300})["run_id"]
    path = warehouse / "runs" / run / "checkpoint.json"
    stored = json.loads(path.read_bytes())
    learned = stored["vocabulary"]
    learned["words"][-1], learned["items"][-1] = stem("mercedes"), "all Mercedes Longer"
    learned["taught"] = {stem("mercedes"): ["born in"], "hail": ["born in"]}
    path.chmod(0o644)
    path.write_text(json.dumps(stored))
    assert rows("FROM practice_questions WHERE text ILIKE '%mercedes%'", warehouse)

    assert api.forget("Mercedes Longer", warehouse=warehouse)["checkpoints"] == [run]
    assert holders(warehouse, "merced") == [] and rows("FROM practice_questions", warehouse)
    learned = json.loads(path.read_bytes())["vocabulary"]
    assert {stem("longer")} <= set(learned["words"]) and "hail" in learned["taught"]
    assert api.ask("Where was Ada Lovelace born?", warehouse=warehouse)["answers"][0]["answer"] == "London"


def test_the_rest_is_as_if_they_had_never_been_in_the_source(tmp_path, warehouse):
    hers = [("Émile Zola", "year of birth", "1840"), ("Lord Byron", "admired by", "Émile Zola")]
    api.build(make_source(tmp_path / "with", [*hers, *FACTS]), warehouse=warehouse)
    shutil.rmtree(tmp_path / "with")
    assert api.forget("Émile Zola", warehouse=warehouse)["unsearched"] == [str(tmp_path / "with")]
    others = [fact for fact in FACTS if "Émile Zola" not in fact]
    api.build(make_source(tmp_path / "without", others), warehouse=tmp_path / "never")
    assert views(warehouse) == views(tmp_path / "never")


def test_namesakes_stay_and_a_slip_changes_nothing(tmp_path, warehouse):
    source = make_source(
        tmp_path / "source",
        [("p1", "born in", "Leeds"), ("p2", "born in", "York"), ("p3", "born in", "York")],
        [("Where was Jo Doe Jr born?", "York"), ("Where was Jo Doe born?", "Leeds")],
    )
    write_csv(source / "entities.csv", ("id", "name"), [("p1", "Jo Doe"), ("p2", "Jo Doe"), ("p3", "Jo Doe Jr")])
    api.build(source, warehouse=warehouse)
    before = Warehouse(warehouse).manifest()
    for slip, message in (("Jo Doe", "p1, p2"), ("Jo Dow", "nearest")):
        with pytest.raises(api.UserError, match=message):
            api.forget(slip, warehouse=warehouse)
    assert Warehouse(warehouse).manifest() == before
    assert [each["entity"] for each in api.forget("p1", warehouse=warehouse)["similar"]] == ["p2", "p3"]
    for _ in ("at once", "after a build"):
        assert rows("SELECT head FROM facts ORDER BY 1", warehouse) == [("p2",), ("p3",)]
        assert rows("SELECT text FROM questions", warehouse) == [("Where was Jo Doe Jr born?",)]
        api.build(warehouse=warehouse)


def test_someone_who_has_left_the_source_is_still_found_in_a_first_release_warehouse(tmp_path):
    warehouse = shutil.copytree(ROOT / "tests/formats/1/warehouse", tmp_path / "old")
    api.build(make_source(tmp_path / "source"), warehouse=warehouse)
    assert holders(warehouse, "Marie Curie")
    assert main(["forget", "Marie Curie", "--warehouse", str(warehouse)]) == 0
    assert holders(warehouse, "Marie Curie") == []
    for run in Warehouse(warehouse).manifest().runs:
        assert api.ask("Where was Ada Lovelace born?", run=run, warehouse=warehouse)["entities"] == ["Ada Lovelace"]


def test_a_run_that_was_training_meanwhile_is_not_kept(trained):
    def forget_once(*_):
        if not Warehouse(trained).manifest().forgotten:
            api.forget("Frida Kahlo", warehouse=trained)

    options = TrainOptions(model="pointer", epochs=1, settings={"width": 16, "batch_size": 256})
    with pytest.raises(api.UserError, match="meanwhile"):
        train_run(Warehouse(trained), options, forget_once)
    assert holders(trained, "kahlo") == []


def test_their_faces_go_and_a_build_does_not_bring_them_back(tmp_path, warehouse):
    api.build(**small_archive(tmp_path / "archive"), warehouse=warehouse)
    entity, name = rows("SELECT entity, name FROM faces JOIN entities USING (entity) ORDER BY 1", warehouse)[0]
    others = [f"SELECT image, x1, entity FROM faces WHERE entity IS DISTINCT FROM '{entity}'"]
    theirs = len(
        rows(
            f"FROM faces WHERE entity = '{entity}' UNION ALL BY NAME FROM gallery WHERE entity = '{entity}'", warehouse
        )
    )

    def embeddings():
        return {each for path in warehouse.glob("embeddings/*") for each in pl.read_parquet(path)["embedding"] if each}

    before, expected = embeddings(), views(warehouse, others)
    files = api.forget(name, warehouse=warehouse)["source_files"]
    after = embeddings()
    assert len(before - after) >= theirs and sum(file.endswith(".jpg") for file in files) == theirs
    assert views(warehouse, others) == expected
    api.build(warehouse=warehouse)
    assert embeddings() == after and views(warehouse, others) == expected
    assert holders(warehouse, rf"{name}|\b{entity}\b") == []


def test_every_column_of_codes_is_known_to_hold_entities_or_not():
    """A new column of entity codes must take a name that `forget` renumbers."""
    others = "teaching code relation question position out_of start end hops fold epoch group face naming"
    columns = {name for table in COLUMNS.values() for name, kind in table.items() if kind == Code}
    assert {name for name in columns if not ENTITY_CODE.fullmatch(name)} <= set(others.split())


@pytest.mark.parametrize("name", ["Faces", "Facts", "Test"])
def test_a_name_may_be_one_of_the_products_own_words(tmp_path, warehouse, name):
    source = make_source(tmp_path / "source", [*FACTS, (name, "born in", "Paris")], [("Who?", "Paris", "test")])
    api.build(source, warehouse=warehouse)
    api.forget(name, warehouse=warehouse)
    assert main(["build", "--warehouse", str(warehouse)]) == 0
    assert rows("SELECT count(*), (SELECT count(*) FROM questions) FROM facts", warehouse) == [(len(FACTS), 1)]
