import re
import shlex

import pytest

from helpers import ROOT
from hyperqa.flows import api
from hyperqa.flows.cli import application, main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RECIPES = re.findall(r"## ([^\n]+)\n(.*?)```sql\n(.*?)```", (ROOT / "docs/cookbook.md").read_text("utf-8"), re.S)


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.S)
    return [
        shlex.split(line, comments=True)[1:]
        for block in blocks
        for line in block.splitlines()
        if line.startswith("hyperqa ")
    ]


@pytest.mark.parametrize(("title", "note", "query"), RECIPES, ids=[title for title, *_ in RECIPES])
def test_the_cookbook_runs(demo, title, note, query):
    assert bool(api.sql(query, warehouse=demo[0])) == ("no rows" not in note)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    parsed = []
    for arguments in commands(page):
        application(lambda command, *_: parsed.append(command.function.__name__))(arguments, standalone_mode=False)
    assert parsed == [arguments[0].replace("-", "_") for arguments in commands(page)]
    assert all(
        (page.parent / target).exists() for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    )


def test_the_readmes_commands_run(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYPERQA_WAREHOUSE", str(trained))
    shown = [arguments for arguments in commands(ROOT / "README.md") if arguments[0] != "serve"]
    assert [main(arguments) for arguments in shown] == [0] * len(shown) and len(shown) >= 3
