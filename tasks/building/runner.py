"""Running the stages and committing their tables together."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hyperqa.tasks.building.pipeline import STAGES
from hyperqa.tasks.building.stage import Build, Result, Stage, execute, merged_tables
from hyperqa.tasks.options import BuildOptions
from hyperqa.tasks.vision.images import Mapper
from hyperqa.warehouse import Warehouse
from hyperqa.warehouse.columns import RUN_TABLES, TAUGHT_TABLES
from hyperqa.warehouse.schemas import SCHEMAS
from hyperqa.warehouse.store import digest_of

Executor = Callable[[Stage, Build, list[Result]], Result]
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


def run_build(
    store: Warehouse, options: BuildOptions, executor: Executor = execute, mapper: Mapper = map
) -> dict[str, Any]:
    """Replace the warehouse's data tables in one commit, keep its runs, and return the summary."""
    build = Build.of(store, options, mapper)
    with store.writing():
        done: dict[str, Result] = {}
        for stage in STAGES:
            done[stage.name] = executor(stage, build, [done[name] for name in stage.after])
        results = list(done.values())
        tables = merged_tables(results)
        figures: dict[str, Any] = {name: value for result in results for name, value in result.output.figures.items()}
        figures["rejects"] = len(store.read(tables["rejects"]))

        previous = store.manifest_or_new()
        private = [file for table in tables.keys() - SCHEMAS.keys() for file in tables[table]]
        manifest = replace(
            previous,
            tables={
                table: (previous.tables.get(table) if table in (*RUN_TABLES, *TAUGHT_TABLES) else tables.get(table))
                or [store.write(table)]
                for table in SCHEMAS
            },
            kept=previous.kept | {"build": sorted([*private, *(result.record for result in results)])},
            build={
                "options": options.stored(),
                "label": build.layout.label,
                "hops": build.hops,
                "data_version": digest_of([tables[table] for table in _SCORED_ON])[:12],
                **figures,
            },
        )
        if manifest == previous:
            store.refresh_catalog(manifest)
        else:
            store.commit(manifest)
    stages = {
        result.stage: {
            "skipped": result.skipped,
            "seconds": round(result.seconds, 3),
            "note": "" if result.skipped else result.output.note,
        }
        for result in results
    }
    summary = {name: value for name, value in manifest.build.items() if name != "options"}
    return {"warehouse": str(store.root), "source": options.source, **summary, "stages": stages}
