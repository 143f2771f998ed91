"""Summaries for a Prefect server, which outlives `forget`. They hold counts and ids, and nothing from the data."""

from hyperqa.flows.summaries.text import Summary, table

COUNTED = ("facts", "entities", "relations", "questions", "photos", "walks", "rejects")


def build(built: Summary) -> str:
    counts = ", ".join(f"{built[name]:,} {name}" for name in COUNTED if name in built)
    stages = [
        {"stage": name, "seconds": "unchanged" if stage["skipped"] else stage["seconds"]}
        for name, stage in built["stages"].items()
    ]
    return f"Data version {built['data_version']}: {counts}\n\n{table(stages)}"


def re_evaluation(scored: Summary) -> str:
    lines = [f"Data version {scored['data_version']}, {len(scored['runs'])} runs"]
    for run in scored["runs"]:
        change = " -> ".join(f"{run[name]:.1%}" for name in ("previous", "accuracy") if name in run)
        lines.append(f"{run['run_id']}: {run['status']} {change}".rstrip())
    if scored["dropped"]:
        lines.append("`hyperqa re-evaluate` lists the questions that flipped, and the changed facts behind them.")
    return "\n".join(lines)
