"""Results as plain text, for the terminal and for Prefect's logs and artifacts."""

import re
import shlex
from typing import Any

Summary = dict[str, Any]
MOST_CHAINS = 8
MOST_ANSWERS = 20
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL.sub("\ufffd", text)


def _cell(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_cell, value))}]"
    return (
        "NULL"
        if value is None
        else f"{value:.6g}"
        if isinstance(value, float) and abs(value) < 1e5
        else str(value).replace("\n", " ")
    )


def table(rows: list[Summary]) -> str:
    if not rows:
        return "(no rows)"
    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [min(max(map(len, column)), 80) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _faces(faces: Summary) -> list[str]:
    lines = [
        f"Faces: {faces['faces']:,} in {faces['photos']:,} photos, {faces['named']:,} named "
        f"from {faces['references']:,} references at threshold {faces['threshold']:.2f}"
    ]
    if faces.get("precision") is not None:
        lines.append(f"Against the annotated people: precision {faces['precision']:.1%}, recall {faces['recall']:.1%}")
    return lines


def build(built: Summary) -> str:
    lines = [
        f"Built {built['source']} into {built['warehouse']}",
        ", ".join(f"{built[name]:,} {name}" for name in ("facts", "entities", "relations", "questions")),
        *(_faces(built["faces"]) if built.get("faces") else []),
        *(
            [
                "Scene graphs ({mode}): {objects:,} objects and {relations:,} relations in {images:,} photos".format(
                    **built["scenes"]
                )
            ]
            * (built["scenes"]["mode"] != "off")
        ),
        f"{built['walks']:,} walks of up to {built['hops']} hops from {built['seeds']:,} seeds, "
        + ("in both directions" if built["inverse"] else "forwards"),
    ]
    if built["cut_seeds"]:
        lines.append(
            f"{built['cut_seeds']:,} seeds are cut at {built['max_walks']:,} walks, so `hyperedges` lists "
            f"{built['listed_walks']:,}. `paths` and the default model still reach every one."
        )
    if built["linked"] is not None:
        lines.append(f"Questions with a link: {built['linked']:.1%}")
    if built["reachable"]:
        shares = ", ".join(f"{hops} hop{'s' * (hops != '1')} {share:.1%}" for hops, share in built["reachable"].items())
        lines.append(f"Questions with an answer at the end of a listed walk, within {shares}")
    if built["rejects"]:
        lines.append(f"Rejected rows or images: {built['rejects']:,}. See why: hyperqa sql 'FROM rejects'")
    stages = (
        f"{name} {'unchanged' if stage['skipped'] else format(stage['seconds'], '.1f') + ' s'}"
        for name, stage in built["stages"].items()
    )
    return "\n".join([*lines, f"Stages: {', '.join(stages)}"])


def scores(scored: Summary) -> str:
    heading = (
        f"Run {scored['run_id']}: {scored['model']}, {scored['split']} split, {scored['questions']:,} in the test part"
    )
    tables = [
        table([{kind: name, "value": f"{value:.1%}"} for name, value in values.items()])
        for kind, values in (("metric", scored["metrics"]), ("category", scored["by_category"]))
        if values
    ]
    return "\n\n".join([heading, *tables])


def answers(asked: Summary) -> str:
    if "suggestions" in asked:
        nearest = [f"  {name}" for name in asked["suggestions"]]
        refusal = "No entity was linked, so there is no answer. Name one, or pass --entity."
        return "\n".join([refusal + " The nearest names:" * bool(nearest), *nearest])
    lines = [f"Linked: {', '.join(asked['entities']) or 'no entity'}"]
    if asked["unsure"]:
        lines.append("The model is unsure." if asked["answers"] else "The model found no answer.")
    chosen = [answer["answer"] for answer in asked["answers"] if answer["in_set"]]
    if len(chosen) > 1:
        lines.append(f"{len(chosen)} answers: {', '.join(chosen)}")
    shown = [answer for answer in asked["answers"] if answer["in_set"] or answer["probability"] >= 0.001]
    for rank, answer in enumerate(shown[:MOST_ANSWERS], 1):
        lines.append(f"{rank}. {answer['answer']}  ({answer['probability']:.1%})")
        lines += [f"     {' > '.join(chain)}" for chain in answer["evidence"][-MOST_CHAINS:]] or [
            "     (no fact behind it)"
        ]
    return "\n".join(lines)


def predictions(predicted: Summary) -> str:
    shown = [
        {name: row[name] for name in ("question_id", "text", "answer", "probability")}
        for row in predicted["predictions"][:10]
    ]
    query = f"FROM predictions WHERE evaluation_id = '{predicted['evaluation_id']}'"
    rejects = [
        f"Rejected: {reject['reason']}" + f" (line {reject['line']})" * bool(reject["line"])
        for reject in predicted["rejects"]
    ]
    count = f"{predicted['questions']:,} questions, {predicted['unanswered']:,} of them without an answer"
    return "\n".join([table(shown), "", *rejects, f'{count}. See them all: hyperqa sql "{query}"'])


def re_evaluation(scored: Summary) -> str:
    lines = [f"Data version {scored['data_version']}, {len(scored['runs'])} runs"]
    for run in scored["runs"]:
        change = " -> ".join(f"{run[name]:.1%}" for name in ("previous", "accuracy") if name in run)
        lines.append(f"{run['run_id']}: {run['status']} {change}{run.get('reason', '')}".rstrip())
        for flip in run.get("flipped", []):
            lines.append(
                f"  {flip['question_id']}: {flip['text']} Was {flip['was']}, now {flip['now'] or 'unanswered'}."
            )
            lines += [
                f"    {fact['change']}: {fact['head']} > {fact['relation']} > {fact['tail']}" for fact in flip["facts"]
            ]
    return "\n".join(lines)


def collected(result: Summary) -> str:
    spared = (
        f" {result['spared_files']} that a reader may still hold were kept; --now removes them too."
        if result["spared_files"]
        else ""
    )
    return f"Removed {result['removed_files']} files, {result['removed_bytes'] / 1e6:.1f} MB.{spared}"


def demo(shown: Summary) -> str:
    folder = shlex.quote(shown["build"]["warehouse"])
    return "\n\n".join(
        [
            build(shown["build"]),
            scores(shown["train"]),
            f'$ hyperqa ask "{shown["ask"]["question"]}"\n{answers(shown["ask"])}',
            f'$ hyperqa sql "{shown["sql"]["query"]}"\n{table(shown["sql"]["rows"])}',
            f'Try your own: hyperqa ask "Who is older, Alan Turing or Frida Kahlo?" --warehouse {folder}',
        ]
    )


def reproduction(result: Summary) -> str:
    rows: dict[str, Summary] = {}
    for cell in result["cells"]:
        measured = "-" if cell["mean"] is None else f"{100 * cell['mean']:.1f}"
        spread = "" if cell["spread"] is None else f" ± {100 * cell['spread']:.1f}"
        published = "" if cell["published"] is None else f" ({cell['published']})"
        rows.setdefault(cell["row"], {"": cell["row"]})[cell["column"]] = measured + spread + published
    heading = (
        f"{result['title']}. In percent: mean ± standard deviation of {result['repeats']} run(s), then the "
        "(published) figure."
    )
    reduced = [
        f"REDUCED RUN: {result['repeats']} of the paper's 5 repeats, {result['budget']:.0%} of the epochs."
    ] * result["reduced"]
    return "\n".join([heading, *reduced, "", table(list(rows.values())), "", result["note"]]).rstrip()
