import inspect
import json
import re

import pytest

from helpers import POINTER_RUN, hyperqa, make_source, read_csv, rows, write_csv
from hyperqa.flows import api
from hyperqa.flows.cli import main
from hyperqa.tasks.options import BuildOptions, declared


@pytest.fixture
def run(trained, capsys):
    def run(*arguments):
        code = main([*map(str, arguments), "--warehouse", str(trained)])
        return code, *capsys.readouterr()

    return run


def test_the_demo_answers_a_three_hop_question(demo):
    shown = demo[1]
    assert shown["ask"]["answers"][0]["evidence"] == [
        ["Pierre Curie", "spouse", "Marie Curie", "born in", "Warsaw", "country", "Poland"]
    ]
    assert shown["train"]["metrics"]["accuracy"] > 0.9 and shown["sql"]["rows"]


def test_the_demo_answers_other_wordings_and_declines_one(demo):
    *answered, declined = demo[1]["untrained"]
    assert [{one["answer"] for one in asked["answers"] if one["in_set"]} for asked in answered] == [
        {"Marie Curie"},
        {"Irène Joliot-Curie", "Frédéric Joliot-Curie"},
        {"Pierre Curie"},
        {"Ulm"},
    ]
    assert declined["unsure"] and not any(asked["unsure"] for asked in answered)


def test_each_score_is_printed_with_its_interval_and_its_number_of_questions(run):
    scored = json.loads(run("evaluate", "--json")[1])
    printed = run("evaluate")[1]
    for name, figure in (scored["intervals"] | scored["category_intervals"]).items():
        interval = f"{figure['low']:.1%} to {figure['high']:.1%}"
        assert re.search(rf"^{name} +[\d.]+% +{interval} +{figure['questions']}$", printed, re.M)
    assert "worded like training ones" in printed


def test_json_is_the_only_thing_on_standard_output(trained):
    done = hyperqa("train", "--epochs", 1, "--set", "practice=100", "--json", "--warehouse", trained)
    assert {"run_id", "model", "split", "metrics", "by_category"} <= json.loads(done.stdout).keys()


def test_sql_json_is_valid_for_every_type(run):
    _, out, _ = run(
        "sql", "SELECT 'nan'::DOUBLE AS a, 1.5 AS b, DATE '2020-01-02' AS c, [[1]] AS d, now() IS NULL AS e", "--json"
    )
    assert json.loads(out) == [{"a": None, "b": 1.5, "c": "2020-01-02", "d": [[1]], "e": False}]


def test_ask_prints_chains_and_sets(run):
    _, out, _ = run("ask", "What is the occupation of marie curie?")
    assert (
        "2 answers" in out
        and "Marie Curie > occupation > chemist" in out
        and "Marie Curie > occupation > physicist" in out
    )


def test_pointer_offers_names_instead_of_guessing(run):
    arguments = ("ask", "Where was Albrt Einstien born?", "--run", POINTER_RUN)
    code, out, _ = run(*arguments, "--json")
    asked = json.loads(out)
    assert (code, asked["entities"], asked["answers"], asked["suggestions"][0]) == (0, [], [], "Albert Einstein")
    assert re.match(r"No answer\..*Albert Einstein", run(*arguments)[1], re.S)


def test_ask_about_a_photo_of_the_warehouse(run, trained):
    ((image, people),) = rows("SELECT image, people FROM photos WHERE len(people) = 2 LIMIT 1", trained)
    assert (
        json.loads(run("ask", "Who is on the right?", "--image", image, "--json")[1])["answers"][0]["answer"]
        == people[1]
    )


def test_predict_answers_a_file_into_a_table(run, trained, tmp_path):
    questions = [
        ("a", "Where was Pelé born?", ""),
        ("b", "=RAND()", ""),
        ("c", "Where was Alan Turing born?", "Paris|london"),
    ]
    path = write_csv(tmp_path / "new.csv", ("id", "question", "choices"), questions)
    assert run("predict", path, "--out", tmp_path / "out.csv")[0] == 0
    query = "SELECT question_id, answer FROM predictions WHERE part = 'predict' ORDER BY 1"
    assert rows(query, trained) == [("a", "Três Corações"), ("b", None), ("c", "London")]
    assert rows("SELECT question_id FROM predictions WHERE part = 'predict' AND unsure", trained) == [("b",)]
    assert [row[1] for row in read_csv(tmp_path / "out.csv")][2] == "'=RAND()"


@pytest.mark.parametrize(
    "arguments",
    [
        ["build", "/no/such/folder"],
        ["build", "--hops", "99"],
        ["build", "--format", "x"],
        ["build", "--link", "faces"],
        ["train", "--model", "x"],
        ["train", "--split", "official"],
        ["train", "--wording", "paraphrased"],
        ["train", "--set", "width=x"],
        ["train", "--model", "pointer", "--set", "heads=7"],
        ["train", "--set", "batch_size=0"],
        ["train", "--preset", "x"],
        ["train", "--vectors", "/no/file"],
        ["train", "--epochs", "0"],
        ["evaluate", "--run", "x"],
        ["ask", " "],
        ["ask", "x" * 3000],
        ["ask", "Who?", "--entity", "Nobody"],
        ["ask", "Who?", "--image", "none.jpg"],
        ["predict", "/no/file.csv"],
        ["sql", "FROM nothing"],
        ["serve", "--cron", "x"],
        ["nothing"],
    ],
    ids=lambda arguments: " ".join(arguments)[:30],
)
def test_a_mistake_exits_2_with_a_plain_message(run, arguments):
    code, out, err = run(*arguments)
    assert (code, out) == (2, "") and err.startswith("hyperqa: ")


def test_the_demo_never_replaces_a_users_data(tmp_path, warehouse):
    api.build(make_source(tmp_path / "own"), warehouse=warehouse)
    assert main(["demo", "--warehouse", str(warehouse)]) == 2
    assert api.build(warehouse=warehouse)["facts"] == 6


def test_ask_is_unsure_when_the_fact_is_missing(trained):
    model = api.load(warehouse=trained)
    assert [model.ask(f"When did {name} die?")["unsure"] for name in ("Alan Turing", "Lionel Messi")] == [False, True]
    assert [model.ask(f"Who is the spouse of {name}?")["unsure"] for name in ("Iman", "Niels Bohr")] == [False, True]


def test_an_option_is_declared_once_for_python_the_command_line_and_the_flow(capsys):
    from hyperqa.flows.deployments import build_flow

    assert main(["build", "--help"]) == 0
    flags = set(re.findall(r"^  --([a-z-]+)", capsys.readouterr().out, re.M))
    expected = {*declared(BuildOptions), "warehouse", "cluster"}
    assert {flag.replace("-", "_") for flag in flags} == expected | {"json"}
    assert (
        set(build_flow.parameters.properties) == set(inspect.signature(api.build).parameters) == expected | {"source"}
    )
    with pytest.raises(api.UserError, match="--link is one of annotated, faces"):
        api.build(link="both")
