"""Eight clients ask `hyperqa app` over loopback: first undisturbed, then while a build and a training run commit.

python benchmarks/app.py
"""

import asyncio
import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from random import Random
from statistics import quantiles

import httpx
import psutil

from hyperqa.tasks.options import SAMPLE

CLIENTS = 8
QUIET_SECONDS = 10
WORDINGS = ("Where was {} born?", "What is the birthplace of {}?", "In which country was {} born?")
HYPERQA = Path(sys.executable).with_name("hyperqa")
Facts = list[list[str]]


def commit(folder: Path, facts: Facts) -> None:
    with (folder / "facts.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(facts)
    for command in (["build", folder / "facts.csv"], ["train", "--set", "practice=300"]):
        subprocess.run([HYPERQA, *command, "--warehouse", folder / "w"], check=True, capture_output=True)


def right_answers(facts: Facts) -> dict[str, str]:
    countries = {head: tail for head, relation, tail in facts if relation == "country"}
    return {
        wording.format(person): countries[town] if "country" in wording else town
        for person, relation, town in facts
        if relation == "born in"
        for wording in WORDINGS
    }


async def client(url: str, seed: int, versions: list[dict[str, str]], is_over: Callable[[], bool]) -> list[tuple]:
    """(seconds, is right, run) for each call. Answers are of the old facts, and from some call on of the new."""
    rng, questions, calls, version = Random(seed), list(versions[0]), [], 0
    async with httpx.AsyncClient(base_url=url, timeout=60, trust_env=False) as http:
        while not is_over():
            question = rng.choice(questions)
            started = time.perf_counter()
            result = (await http.post("/api/ask", json={"question": question})).json()
            seconds = time.perf_counter() - started
            given = [answer["answer"] for answer in result.get("answers", []) if answer["in_set"]]
            fitting = [number for number in range(version, len(versions)) if given == [versions[number][question]]]
            version = min(fitting, default=version)
            calls.append((seconds, bool(fitting) and result["question"] == question, result.get("run_id")))
    return calls


async def load(url: str, server: psutil.Process, versions: list[dict[str, str]], meanwhile: Callable[[], None]) -> dict:
    started, used = time.perf_counter(), sum(server.cpu_times()[:2])
    work = asyncio.create_task(asyncio.to_thread(meanwhile))
    each = await asyncio.gather(*(client(url, seed, versions, work.done) for seed in range(CLIENTS)))
    await work
    seconds, are_right, runs = zip(*(call for calls in each for call in calls), strict=True)
    return {
        "answers": len(seconds),
        "per_second": round(len(seconds) / (time.perf_counter() - started)),
        "p95_ms": round(1000 * quantiles(seconds, n=20)[-1]),
        "slowest_ms": round(1000 * max(seconds)),
        "server_cpu_ms_each": round(1000 * (sum(server.cpu_times()[:2]) - used) / len(seconds), 1),
        "errors_or_wrong": are_right.count(False),
        "runs": len(set(runs)),
    }


def main() -> None:
    with Path(SAMPLE, "facts.csv").open(encoding="utf-8", newline="") as file:
        facts = list(csv.reader(file))
    towns = cycle(sorted({tail for _, relation, tail in facts if relation == "born in"}))
    moved = [[head, relation, next(towns) if relation == "born in" else tail] for head, relation, tail in facts]
    versions = [right_answers(facts), right_answers(moved)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        commit(folder, facts)

        def commit_again() -> None:
            commit(folder, moved)
            time.sleep(1)

        command = [HYPERQA, "app", "--port", "0", "--warehouse", folder / "w"]
        with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = next(line for line in server.stderr if line.startswith("Serving")).split()[-1]
                quiet = asyncio.run(load(url, server, versions[:1], lambda: time.sleep(QUIET_SECONDS)))
                committing = asyncio.run(load(url, server, versions, commit_again))
            finally:
                server.terminate()
    print(json.dumps({"undisturbed": quiet, "during a build and a training run": committing}, indent=1))


if __name__ == "__main__":
    main()
