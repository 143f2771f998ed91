"""Building a warehouse."""

from dataclasses import replace
from typing import Annotated, Any

from hyperqa.flows.cluster import mapper_for
from hyperqa.flows.commands.definition import Cluster, Flow, PathLike, WarehouseFolder, command, given, with_options
from hyperqa.flows.steps import step
from hyperqa.flows.summaries import building, impersonal
from hyperqa.flows.summaries.text import Summary
from hyperqa.tasks.options import SAMPLE, BuildOptions, Option, absolute
from hyperqa.warehouse import Warehouse

Source = Annotated[
    PathLike | None, Option("a folder, a file or a database's URL (default: the last source, else the sample)")
]


def build_options(store: Warehouse, source: PathLike | None, **chosen: Any) -> BuildOptions:
    """Without a source, a warehouse's own is built again with its last options; a new warehouse gets the sample."""
    from hyperqa.tasks.readers.addresses import is_url, without_password

    if is_url(source):
        return BuildOptions(without_password(str(source)), secret_source=str(source), **given(chosen))
    if source:
        return BuildOptions(absolute(source), **given(chosen))
    last = store.manifest_or_new().build.get("options", {"source": SAMPLE})
    return replace(BuildOptions(**last), **given(chosen))


def build_in_steps(store: Warehouse, options: BuildOptions, mapper: Any = map, *, unattended: bool = False) -> Summary:
    from hyperqa.tasks.building.runner import run_build
    from hyperqa.tasks.building.stage import execute

    def as_step(stage: Any, *inputs: Any) -> Any:
        return step(stage.name, execute, stage, *inputs)

    return run_build(store, options, as_step, mapper, unattended=unattended)


@command(building.build, Flow("build-kvqa-hypergraphs", "build", impersonal.build))
@with_options(BuildOptions)
def build(
    source: Source = None, *, warehouse: WarehouseFolder = None, cluster: Cluster = None, **options: Any
) -> Summary:
    """Read a source into a warehouse, link its questions and walk its knowledge base."""
    store = Warehouse(warehouse)
    chosen = build_options(store, source, **options)
    with mapper_for(cluster) as mapper:
        return build_in_steps(store, chosen, mapper)
