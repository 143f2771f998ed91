"""What the commands that look after a warehouse did."""

from hyperqa.flows.summaries.text import Summary, table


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
    if scored["dropped"]:
        lines.append("This fails until the data is mended, or you run `hyperqa re-evaluate --accept`.")
    return "\n".join(lines)


def runs(result: Summary) -> str:
    rows = [run | {"score": None if run["score"] is None else f"{run['score']:.1%}"} for run in result["runs"]]
    lines = [table(rows) if rows else "There are no runs."]
    if result["removed"]:
        lines.append(f"Removed {', '.join(result['removed'])}. `hyperqa gc` frees the files.")
    return "\n".join(lines)


def collected(result: Summary) -> str:
    spared = (
        f" {result['spared_files']} that a reader may still hold were kept; --now removes them too."
        if result["spared_files"]
        else ""
    )
    return f"Removed {result['removed_files']} files, {result['removed_bytes'] / 1e6:.1f} MB.{spared}"


def report(written: Summary) -> str:
    return "Wrote {out}: {runs} runs, {answers:,} answers, {photos:,} photos".format_map(written)


def queried(result: list[Summary] | Summary) -> str:
    if isinstance(result, dict):
        return "Wrote {out}: {rows:,} rows".format_map(result)
    if result and "explain_value" in result[0]:  # a plan is a drawing
        return "\n".join(row["explain_value"] for row in result)
    return table(result)


def forgotten(result: Summary) -> str:
    if result.get("allowed_again"):
        return f"The next `hyperqa build` reads {result['entity']} from the source again."
    lists = {
        "The source still holds them. Builds leave them out, and these files are yours to edit:": result[
            "source_files"
        ],
        "Earlier outputs that hold them:": result["outputs"],
        "These could not be searched, and may hold them:": result["unsearched"],
        "Other entities with the name in theirs were kept:": [each["entity"] for each in result["similar"]],
        "Weights may have learned from their facts. `hyperqa runs --remove ID` removes a run:": result["runs"],
    }
    lines = [f"Forgot {result['entity']}: {result['removed_rows']:,} rows, and all old versions of the tables."]
    for heading, items in lists.items():
        if items:
            lines += [heading, *(f"  {item}" for item in items)]
    return "\n".join(lines)
