"""What a build did."""

from hyperqa.flows.summaries.text import Summary


def _faces(faces: Summary) -> list[str]:
    lines = [f"Faces: {faces['faces']:,} in {faces['photos']:,} photos, {faces['named']:,} named"]
    if faces["references"]:
        lines[0] += f" from {faces['references']:,} references at threshold {faces['threshold']:.2f}"
    if faces.get("groups"):
        lines.append(f"Groups of unknown faces: {faces['groups']:,}. Name one: hyperqa name NAME --group N")
    if faces.get("precision") is not None:
        lines.append(f"Against the annotated people: precision {faces['precision']:.1%}, recall {faces['recall']:.1%}")
    return lines


def _reading(notes_by_file: dict[str, list[str]]) -> list[str]:
    lines = []
    for file, notes in notes_by_file.items():
        lines += [file, *(f"  {note}" for note in notes)]
    return [*lines, ""] if lines else []


def build(built: Summary) -> str:
    deferred = built.get("deferred_seeds", 0)
    lines = [
        *_reading(built.get("reading", {})),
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
        f"{built['walks']:,} walks of up to {built['hops']} hops from {built['seeds'] - deferred:,} seeds, "
        + ("in both directions" if built["inverse"] else "forwards"),
    ]
    if deferred:
        lines.append(
            f"{deferred:,} more seeds have too many routes to store. `routes`, `paths` and `hyperedges` work theirs "
            "out when queried: filter by `seed`."
        )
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
