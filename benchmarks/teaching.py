"""Teach ten examples of a wording, train, and ask it about every other entity; with the everyday scores beside it.

python benchmarks/teaching.py SOURCE EVERYDAY.jsonl SCORE.py "What is the cradle of {}?" "born in"
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from hyperqa.flows import api
from hyperqa.tasks.asking.answering import Question
from hyperqa.warehouse.views import literal

TAUGHT = 10
HYPERQA = Path(sys.executable).with_name("hyperqa")


def train_and_score(warehouse: str, others: dict[str, list[str]], options: argparse.Namespace) -> str:
    api.train(seed=options.seed, warehouse=warehouse)
    results = api.load(warehouse=warehouse).ask_many([Question(text) for text in others])
    verdicts = [
        {answer["answer"] for answer in result["answers"] if answer["in_set"]} == set(right)
        for result, right in zip(results, others.values(), strict=True)
        if isinstance(result, dict) and not result["unsure"]
    ]
    scored = subprocess.check_output([sys.executable, options.scorer, HYPERQA, warehouse, options.everyday], text=True)
    everyday = " ".join(scored.splitlines()[0].split())
    return f"{sum(verdicts)} right and {verdicts.count(False)} wrong of {len(others)}; everyday: {everyday}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("source", "everyday", "scorer", "wording", "relation"):
        parser.add_argument(name)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as warehouse:
        api.build(options.source, warehouse=warehouse)
        query = f"""SELECT head_name, list(tail_name) AS tails FROM facts WHERE relation = {literal(options.relation)}
                    GROUP BY 1 ORDER BY 1"""
        pairs = [
            (options.wording.format(row["head_name"]), row["tails"]) for row in api.sql(query, warehouse=warehouse)
        ]
        Random(options.seed).shuffle(pairs)
        others = dict(pairs[TAUGHT:])
        print("before:", train_and_score(warehouse, others, options), flush=True)
        for question, answers in pairs[:TAUGHT]:
            api.teach(question, answers, warehouse=warehouse)
        print("after: ", train_and_score(warehouse, others, options))


if __name__ == "__main__":
    main()
