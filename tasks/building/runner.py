"""Running the stages and committing their tables together."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hyperqa.tasks.building.forgetting.rebuilding import Guard
from hyperqa.tasks.building.pipeline import STAGES
from hyperqa.tasks.building.stage import Build, Result, Stage, execute, merged_tables
from hyperqa.tasks.options import BuildOptions
from hyperqa.tasks.vision.results import Mapper
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.cleanup import remove_unneeded
from hyperqa.warehouse.columns import COLUMNS, RUN_TABLES, TAUGHT_TABLES
from hyperqa.warehouse.manifest import Manifest
from hyperqa.warehouse.store import digest_of

Executor = Callable[[Stage, Build, list[Result]], Result]
LEAST_SHARE_KEPT = 0.5  # of a source's facts, questions or photos, from one unattended build to the next
_OUTLAST_A_BUILD = (*RUN_TABLES, *TAUGHT_TABLES)
_SCORED_ON = (
    "entities",
    "relations",
    "facts",
    "values",
    "classes",
    "questions",
    "links",
    "scene_objects",
    "scene_relations",
    "annotated_objects",
    "annotated_relations",
    "detections",
    "image_features",
)


def data_version(tables: dict[str, list[str]]) -> str:
    return digest_of([tables[table] for table in _SCORED_ON])[:12]


def _next_manifest(build: Build, previous: Manifest, results: list[Result]) -> Manifest:
    built = merged_tables(results)
    tables = {}
    for table in COLUMNS:
        files = previous.tables.get(table) if table in _OUTLAST_A_BUILD else built.get(table)
        tables[table] = files or [build.store.write(table)]
    without_a_view = [file for table in built.keys() - COLUMNS.keys() for file in built[table]]
    stage_records = [result.record for result in results]
    description = {
        "options": build.options.stored(),
        "label": build.layout.label,
        "hops": build.hops,
        "data_version": data_version(tables),
        **{name: value for result in results for name, value in result.output.figures.items()},
        "rejects": len(build.store.read(tables["rejects"])),
    }
    kept = previous.kept | {"build": sorted([*without_a_view, *stage_records])}
    return replace(previous, tables=tables, kept=kept, build=description)


def _holdings(store: Warehouse, manifest: Manifest) -> dict[str, int]:
    """How much of each kind a commit holds."""
    questions, photos, gallery, faces, objects = (
        store.read_table(table, manifest.tables[table])
        for table in ("questions", "photos", "gallery", "faces", "scene_objects")
    )
    return {
        "facts": manifest.build["facts"],
        "questions": len(questions),
        "questions with an answer": int((questions["answers"].list.len() > 0).sum()),
        "photos": len(photos),
        "photo files": photos["digest"].count(),
        "reference photos": len(gallery),
        "photos with faces": faces["image"].n_unique(),
        "photos with scene graphs": objects["image"].n_unique(),
    }


def _refuse_losses(store: Warehouse, previous: Manifest, manifest: Manifest) -> None:
    """A dropped mount or a failed export leaves a source that still reads well."""
    had = _holdings(store, previous)
    losses = [
        f"{count:,} of its {had[kind]:,} {kind}"
        for kind, count in _holdings(store, manifest).items()
        if count < LEAST_SHARE_KEPT * had[kind]
    ]
    if losses:
        raise UserError(
            f"The source now has {', '.join(losses)}, so the last commit stays. "
            "Restore the source or, if this is meant, run `hyperqa re-evaluate --accept`."
        )


def run_build(
    store: Warehouse,
    options: BuildOptions,
    executor: Executor = execute,
    mapper: Mapper = map,
    *,
    unattended: bool = False,
) -> dict[str, Any]:
    """Replace the warehouse's data tables in one commit, keep its runs, and return the summary."""
    build = Build.of(store, options, mapper)
    with store.writing():
        previous = store.manifest_or_new()
        done: dict[str, Result] = {}
        guard = Guard(previous.forgotten)
        for stage in STAGES:
            done[stage.name] = executor(guard.around(stage), build, [done[name] for name in stage.after])
            guard.graph = done["read"].output.tables
        manifest = _next_manifest(build, previous, list(done.values()))
        if manifest == previous:
            store.refresh_catalog(manifest)
        else:
            if unattended:
                _refuse_losses(store, previous, manifest)
            store.commit(manifest)
        if manifest.forgotten:  # results per photo are stored as they come, before the guard sees them
            remove_unneeded(store, now=False)
    stages = {
        name: {
            "skipped": result.skipped,
            "seconds": round(result.seconds, 3),
            "note": "" if result.skipped else result.output.note,
        }
        for name, result in done.items()
    }
    summary = {name: value for name, value in manifest.build.items() if name != "options"}
    return {"warehouse": str(store.root), "source": options.source, **summary, "stages": stages}
