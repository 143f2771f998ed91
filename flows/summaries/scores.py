"""The scores of a run, and of a sweep."""

from hyperqa.flows.summaries.text import Summary, table
from hyperqa.tasks.options import TrainOptions

_UNSCORED = """There are no answered questions to test it on, so no accuracy was measured.

Ask it:                 hyperqa ask "YOUR QUESTION"
See what it practised:  hyperqa sql "SELECT text, reading FROM practice_questions LIMIT 20"
For a score, add a `questions` file with `question` and `answer` columns to the source, then build and train again."""
_OWN_WORDINGS = "Most test questions are worded like training ones, so expect less on other people's wordings."


def _figures(kind: str, values: dict[str, float], intervals: dict[str, Summary]) -> str:
    return table(
        [
            {
                kind: name,
                "value": f"{value:.1%}",
                "95% interval": f"{intervals[name]['low']:.1%} to {intervals[name]['high']:.1%}",
                "out of": f"{intervals[name]['questions']:,}",
            }
            for name, value in values.items()
        ]
    )


def _shares_wordings(scored: Summary) -> bool:
    """Whether training saw the wordings of most test questions."""
    newly_worded = scored["intervals"].get("accuracy_new_wording", {}).get("questions", 0)
    return "exact_set" in scored["metrics"] and 2 * newly_worded < scored["questions"]


def scores(scored: Summary) -> str:
    run = f"Run {scored['run_id']}: {scored['model']}"
    if not scored["metrics"]:
        return f"{run}. {_UNSCORED}" if scored["model"] == TrainOptions().model else f"{run}. Its test part is empty."
    parts = [
        f"{run}, {scored['split']} split, {scored['questions']:,} in the test part",
        _figures("metric", scored["metrics"], scored["intervals"]),
    ]
    if scored["by_category"]:
        parts.append(_figures("category", scored["by_category"], scored["category_intervals"]))
    if _shares_wordings(scored):
        parts.append(_OWN_WORDINGS)
    return "\n\n".join(parts)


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
