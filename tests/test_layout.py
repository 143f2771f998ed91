import ast
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

from helpers import ROOT, make_source

MAY_IMPORT = {
    "warehouse": set(),
    "models": set(),
    "tasks": {"warehouse", "models"},
    "flows": {"warehouse", "models", "tasks"},
}


# Each folder of `tasks` imports only those before it.
TASK_FOLDERS = "language readers graph linking vision programs answerers building experiments report asking".split()  # noqa: SIM905


def imports_of(path):
    """Each imported name in parts, also where it is imported inside a function."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def imports(folder):
    return [name for path in (ROOT / folder).rglob("*.py") for name in imports_of(path)]


def test_tasks_has_its_folders_and_at_most_two_loose_modules():
    assert {path.parent.name for path in ROOT.glob("tasks/*/*.py")} == set(TASK_FOLDERS)
    assert len([path for path in ROOT.glob("tasks/*.py") if path.name != "__init__.py"]) <= 2


def test_a_folder_of_tasks_imports_only_those_before_it():
    backwards = {
        f"{path.relative_to(ROOT)} imports {'.'.join(name[2:4])}"
        for path in ROOT.glob("tasks/**/*.py")
        for name in imports_of(path)
        if name[:2] == ["hyperqa", "tasks"] and name[2] in later_than(path.relative_to(ROOT).parts[1])
    }
    assert not sorted(backwards)


def later_than(folder):
    """A loose module comes before every folder."""
    return TASK_FOLDERS[TASK_FOLDERS.index(folder) + 1 :] if folder in TASK_FOLDERS else TASK_FOLDERS


@pytest.mark.parametrize("folder", ["warehouse", "models"])
def test_no_modules_import_each_other_in_a_circle(folder):
    modules = {path.stem: path for path in (ROOT / folder).glob("*.py")}
    needs = {
        module: {
            name[2] if name[2] in modules else "__init__"
            for name in imports_of(path)
            if name[:2] == ["hyperqa", folder]
        }
        for module, path in modules.items()
    }
    assert set(TopologicalSorter(needs).static_order()) == set(modules)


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
