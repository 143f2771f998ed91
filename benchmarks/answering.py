"""Measure the default model's answers, with default settings, and print a line for each source.

    python benchmarks/answering.py SHARED [PART ...] [--only NAME ...] [--seeds N]

Parts with no answered questions: everyday, dev, held, unlabelled, and calibration, which fits `UNLIKE_PRACTICE`.
Parts that learn from a training part: labelled, pathquestion, metaqa, kvqa, fvqa.
"""

import argparse
import gzip
import json
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hyperqa.flows import api
from hyperqa.tasks.answerers.parser.readings import UNLIKE_PRACTICE
from hyperqa.tasks.experiments.calibration import fit_calibration
from hyperqa.tasks.options import SAMPLE

OWN = Path(__file__).parent / "everyday"
PATH_QUESTION = ("PQ-2H", "PQ-3H", "PQ-M", "PQL-2H", "PQL-3H", "PQL-3H-More", "PQL-M")
METRICS = ("accuracy", "accuracy@3", "exact_set", "sure_and_wrong", "unsure", "evidence_accuracy")
CERTAIN = 1e-6


def with_questions(folder: Path) -> Iterator[tuple[str, Path, Path]]:
    for questions in sorted(folder.glob("*.jsonl")):
        sources = [path for path in folder.iterdir() if path.stem == questions.stem and path != questions]
        if sources:
            yield questions.stem, sources[0], questions


class Measures:
    def __init__(self, shared: Path, scratch: Path, only: list[str], seeds: int) -> None:
        self.shared = shared
        self.data = shared / "data"
        self.scratch = scratch
        self.only = only
        self.seeds = seeds
        self.verdict = runpy.run_path(str(shared / "tools/score.py"))["verdict"]

    def _built(self, source: Path, **options: Any) -> Path:
        warehouse = Path(tempfile.mkdtemp(dir=self.scratch))
        api.build(source, warehouse=warehouse, **options)
        return warehouse

    def _predicted(self, source: Path, file: Path) -> tuple[list[tuple[dict, dict]], float]:
        warehouse = self._built(source)
        started = time.perf_counter()
        api.train(warehouse=warehouse)
        seconds = time.perf_counter() - started
        questions = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
        asked = self.scratch / "asked.jsonl"
        asked.write_text("".join(json.dumps({"question": one["question"]}) + "\n" for one in questions))
        return list(zip(questions, api.predict(asked, warehouse=warehouse)["predictions"], strict=True)), seconds

    def _judged(self, sources: Iterator[tuple[str, Path, Path]]) -> None:
        def line(name: str, counts: Counter[str]) -> str:
            shares = ", ".join(f"{kind} {counts[kind] / counts.total():.1%}" for kind in ("right", "wrong", "passed"))
            return f"{name} ({counts.total()}): {shares}"

        together: Counter[str] = Counter()
        for name, source, file in sources:
            if not self.only or name in self.only:
                pairs, seconds = self._predicted(source, file)
                counts = Counter(self.verdict(*pair) for pair in pairs)
                together += counts
                print(f"{line(name, counts)}; trained in {seconds:.0f} s", flush=True)
        if together:
            print(line("together", together), flush=True)

    def _trained(self, name: str, source: Path, train: dict[str, Any] | None = None, **options: Any) -> None:
        if self.only and name not in self.only:
            return
        warehouse = self._built(source, **options)
        for seed in range(self.seeds):
            started = time.perf_counter()
            run = api.train(warehouse=warehouse, seed=seed, **train or {})
            scores = {metric: run["metrics"][metric] for metric in METRICS if metric in run["metrics"]}
            scores |= {"lowest category": min(run["by_category"].values())} if run["by_category"] else {}
            told = ", ".join(f"{metric} {value:.2%}" for metric, value in scores.items())
            print(
                f"{name} ({run['questions']}), {run['model']}: {told}; {time.perf_counter() - started:.0f} s",
                flush=True,
            )

    def _written_by_people(self) -> list[Path]:
        return [self.data / "geoquery", *sorted(self.data.glob("overnight/*/")), self.data / "webquestions"]

    def _test_part_only(self, source: Path, whole: bool) -> Path:
        """A copy of a source in which no question can be learned from."""
        copy = self.scratch / f"{source.name} unlabelled"
        shutil.copytree(source, copy, ignore=shutil.ignore_patterns("questions.*"), copy_function=shutil.copyfile)
        copy.chmod(0o755)
        (file,) = source.glob("questions.*")
        with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as lines:
            rows = [row | {"split": "test"} for row in map(json.loads, lines) if whole or row["split"] == "test"]
        (copy / "questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return copy

    def everyday(self) -> None:
        sample = self.scratch / "sample"
        sample.mkdir()
        shutil.copy(Path(SAMPLE, "facts.csv"), sample)
        folder = self.data / "everyday"
        self._judged(iter([*with_questions(folder), ("sample", sample, folder / "sample.jsonl")]))
        self._judged(iter([("sample with its templates", Path(SAMPLE), folder / "sample.jsonl")]))

    def dev(self) -> None:
        self._judged(with_questions(OWN / "dev"))

    def held(self) -> None:
        self._judged(with_questions(OWN / "held"))

    def calibration(self) -> None:
        """Over the answers that nothing but their chance puts in doubt."""
        pairs = [pair for _, *files in with_questions(OWN / "dev") for pair in self._predicted(*files)[0]]
        open_to_chance = [pair for pair in pairs if pair[1]["answers"] and (pair[1]["probability"] or 0) > 0.31]
        chances = np.array([row["probability"] for _, row in open_to_chance]).clip(CERTAIN, 1 - CERTAIN)
        correct = [
            self.verdict(one, row | {"unsure": False, "probability": 1}) == "right" for one, row in open_to_chance
        ]
        slope, shift = fit_calibration(chances, np.array(correct))
        print(f"calibration: slope {slope * UNLIKE_PRACTICE[0]:.2f}, shift {slope * UNLIKE_PRACTICE[1] + shift:.2f}")

    def unlabelled(self) -> None:
        for source in [*self._written_by_people(), *sorted(self.data.glob("spider/*/"))]:
            self._trained(source.name, self._test_part_only(source, whole=source.parent.name == "spider"))

    def labelled(self) -> None:
        for source in self._written_by_people():
            self._trained(source.name, source)

    def pathquestion(self) -> None:
        for subset in PATH_QUESTION:
            self._trained(subset, self.data / "pathquestion", subset=subset)

    def metaqa(self) -> None:
        for subset in ("1-hop", "2-hop", "3-hop"):
            self._trained(subset, self.data / "metaqa", subset=subset)

    def kvqa(self) -> None:
        source = self.scratch / "kvqa"
        subprocess.run([sys.executable, self.shared / "tools/make_kvqa.py", source], check=True, capture_output=True)
        for wording in ("original", "paraphrased"):
            self._trained(wording, source, {"wording": wording})

    def fvqa(self) -> None:
        self._trained("fvqa", self.data / "fvqa")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("parts", nargs="+", choices=[name for name in vars(Measures) if not name.startswith("_")])
    parser.add_argument("--only", nargs="+", default=[])
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measures = Measures(options.shared, Path(scratch), options.only, options.seeds)
        for part in options.parts:
            print(f"# {part}", flush=True)
            getattr(measures, part)()


if __name__ == "__main__":
    main()
