import ast
import subprocess
import sys

import pytest

from helpers import ROOT, make_source

MAY_IMPORT = {
    "warehouse": set(),
    "models": set(),
    "tasks": {"warehouse", "models"},
    "flows": {"warehouse", "models", "tasks"},
}


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.split(".")


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_the_layers_below_it(folder):
    assert {name[1] for name in imports(folder) if name[0] == "hyperqa"} <= MAY_IMPORT[folder] | {folder}


def test_models_need_only_torch_and_numpy():
    assert {name[0] for name in imports("models")} - sys.stdlib_module_names == {"hyperqa", "torch", "numpy"}


def test_commands_import_only_what_they_need(tmp_path):
    def loaded(*arguments):
        code = (
            f"import sys; from hyperqa.flows.cli import main; assert main({list(map(str, arguments))}) == 0; "
            "print(*sys.modules)"
        )
        return set(
            subprocess.run(
                [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
            ).stdout.split()
        )

    where = ("--warehouse", tmp_path / "w")
    assert not loaded("build", make_source(tmp_path / "source"), *where) & {"prefect", "torch", "insightface"}
    assert not loaded("sql", "FROM facts", *where) & {"prefect", "torch", "polars"}
