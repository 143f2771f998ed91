"""The scores of a run, and of a sweep."""

from hyperqa.flows.summaries.text import Summary, table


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
