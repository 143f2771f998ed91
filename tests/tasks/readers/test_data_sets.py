import json
import shutil

import pytest

from helpers import rows, shared
from hyperqa.flows import api
from hyperqa.tasks.readers import locate
from hyperqa.tasks.readers.data_sets.pathquestion import parse_answers
from hyperqa.warehouse import UserError

SIZES = {"PQ-2H": 1908, "PQ-3H": 5198, "PQ-M": 7106, "PQL-2H": 1594, "PQL-3H": 1031, "PQL-3H-More": 2062, "PQL-M": 2625}


@pytest.mark.parametrize("subset", SIZES)
def test_pathquestion_is_read_whole(subset):
    source = locate(shared("data/pathquestion"), None, subset.lower()).read()
    assert (len(source.questions), source.rejects) == (SIZES[subset], [])
    tails = set(source.facts.frame()["tail"])
    assert all(set(question["answers"]) <= tails for question in source.questions.values())


def test_pathquestion_answers_may_hold_brackets_and_slashes():
    assert parse_answers("PG_(USA)(PG_(USA)/)") == ["PG_(USA)"]
    assert parse_answers("Hard(Hard_(live)/Hard/)") == ["Hard", "Hard_(live)"]
    assert parse_answers("AC/DC(AC/DC/Kiss/)") == ["AC/DC", "Kiss"]


def test_a_subset_must_be_chosen():
    with pytest.raises(UserError, match=r"--subset: PQ-2H, PQ-3H"):
        locate(shared("data/pathquestion"), None, None)


def test_the_kvqa_sample_and_its_quirks(warehouse):
    summary = api.build(shared("data/kvqa/sample"), warehouse=warehouse)
    assert (summary["photos"], summary["rejects"]) == (39, 1)
    answers = {answer for (answer,) in rows("SELECT unnest(answers) FROM questions", warehouse)}
    assert {"Rudy Vallée", "3"} <= answers and all(answer == answer.strip() for answer in answers)
    assert {("Wolfgang Jörg",), ("Peter O'Toole",)} <= set(rows("SELECT name FROM entities", warehouse))
    facts = rows("SELECT head, relation, tail FROM facts", warehouse)
    assert ("Aaronsburg, Pennsylvania", "is located in", "United States of America") in facts
    assert ("Q1022579", "place of death", "Washington, D.C.") in facts
    query = "SELECT image, folds, paraphrase, categories FROM questions WHERE question_id = '21717:1'"
    paraphrase = "For how many years did the person in the picture live?"
    assert rows(query, warehouse) == [
        ("21717.jpg", ["train", "val", "train", "val", "train"], paraphrase, ["1-hop", "subtraction"])
    ]


def test_kvqa_maps_people_back_and_trusts_no_short_list_of_tags(tmp_path):
    (tmp_path / "KGfacts").mkdir()
    (tmp_path / "KGfacts/Qid-NamedEntityMapping.csv").write_text(
        "Q1\tb'Victoria'\nQ2\tb\"Al O'Neil\"\nQ3\t__import__('os')\n"
    )
    towns = "".join(f"Q2,born,Town {number}\n" for number in range(30))
    (tmp_path / "KGfacts/KGfacts-CloseWorld.csv").write_text(f"Q1,wed,Al ONeil\nQ2,born,Victoria\n{towns}")
    record = {
        "imgPath": "KVQAimgs/1.JPG",
        "Qids": ["Q1"],
        "split": [3],
        "Questions": ["A?", "B?"],
        "Answers": ["None", "VoilÃ\xa0"],
    }
    (tmp_path / "dataset.json").write_text(json.dumps({"1": record | {"Type of Question": [["spatial"]]}, "2": {}}))
    source = locate(tmp_path, None, None).read()
    assert source.facts.frame().drop("literal").rows()[:2] == [("Q1", "wed", "Q2"), ("Q2", "born", "Victoria")]
    assert [(row["answers"], row["categories"]) for row in source.questions.values()] == [
        (["None"], []),
        (["Voilà"], []),
    ]
    assert [reason[:21] for *_, reason in source.rejects] == ["record 2 is malformed"]


def test_metaqa_takes_its_brackets_as_the_link(warehouse):
    summary = api.build(shared("data/metaqa"), subset="1-hop", warehouse=warehouse)
    assert (summary["facts"], summary["inverse"], summary["reachable"]) == (133_582, True, {"1": 1})
    query = (
        "SELECT entity FROM links JOIN questions USING (question_id) WHERE text = 'which films can be "
        "described by terence young'"
    )
    assert rows(query, warehouse) == [("terence young",)]


def test_fvqa_never_reads_a_questions_supporting_fact(tmp_path):
    copy = shutil.copytree(shared("data/fvqa"), tmp_path / "fvqa", copy_function=shutil.copyfile)
    path = copy / "new_dataset_release/all_qs_dict_release.json"
    path.write_text(
        json.dumps(
            {
                key: row | {"fact": [], "fact_surface": "", "ans_source": ""}
                for key, row in json.loads(path.read_text()).items()
            }
        )
    )
    real, blanked = (locate(folder, None, None).read() for folder in (shared("data/fvqa"), copy))
    assert real.questions == blanked.questions and real.facts.frame().equals(blanked.facts.frame())
    assert len(real.questions) == 5826 and {len(row["folds"]) for row in real.questions.values()} == {5}
