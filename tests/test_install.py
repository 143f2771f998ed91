import json
import os
import shutil
import subprocess
import sys

from helpers import ROOT

# Python's own sockets are watched. Native code is kept off the network by using no client that has any.
NO_NETWORK = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("NETWORK", arguments, file=sys.stderr)
        raise SystemExit(9)
sys.addaudithook(refuse)
import hyperqa.flows.cli
assert "installed" in hyperqa.flows.cli.__file__
sys.exit(hyperqa.flows.cli.main(["demo", "--json"]))
"""


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def test_the_wheel_holds_every_file_and_runs_the_demo_offline_beside_a_users_own_folders(tmp_path):
    checkout, installed, project = tmp_path / "checkout", tmp_path / "installed", tmp_path / "project"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "hyperqa-data", "tests"))
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", installed, checkout], check=True
    )
    for folder in ("flows", "models", "tasks", "warehouse"):
        assert files_in(installed / "hyperqa" / folder) == files_in(checkout / folder)
    for name in ("models", "tasks", "warehouse"):
        (project / name).mkdir(parents=True)
        (project / name / "__init__.py").write_text("raise RuntimeError('the user\\'s own package')")
    environment = {name: value for name, value in os.environ.items() if name != "HYPERQA_WAREHOUSE"}
    # -S leaves out the editable install, which would hide a file that the wheel lacks.
    environment["PYTHONPATH"] = os.pathsep.join(
        [str(installed), *(path for path in sys.path if "site-packages" in path)]
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", NO_NETWORK], cwd=project, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["ask"]["answers"][0]["answer"] == "Poland"
    assert (project / "hyperqa-data" / "manifest.json").is_file()
