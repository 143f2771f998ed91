"""The user's own files that still hold a forgotten person. They are named, and never changed."""

import codecs
import gzip
from pathlib import Path

from hyperqa.tasks.building.forgetting.finding import Person, pictures_of
from hyperqa.tasks.building.forgetting.scrubbing import Scrubber
from hyperqa.tasks.building.stage import Build
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.options import BuildOptions
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.manifest import Manifest
from hyperqa.warehouse.outputs import earlier_outputs, record_of


def open_source(store: Warehouse, manifest: Manifest) -> Build | None:
    try:
        return Build.of(store, BuildOptions(**manifest.build["options"]))
    except UserError:  # it has moved away
        return None


def _names_them(path: Path, scrubber: Scrubber) -> bool | None:
    """Null where the file is not UTF-8 text, and so cannot be searched line by line."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            for line in codecs.iterdecode(file, "utf-8"):
                if "\0" in line:
                    return None
                if scrubber.names_someone.__wrapped__(line):  # lines are too many to cache
                    return True
    except (OSError, EOFError, UnicodeDecodeError):
        return None
    return False


def _photo_files(source: Build, scrubber: Scrubber, person: Person, knowledge: Knowledge) -> list[Path]:
    pictured = pictures_of(person, knowledge)
    pictured |= {file for image, file in knowledge["photos"]["image", "file"].rows() if image in pictured}
    references = set(knowledge["gallery"].filter(entity=person.entity)["file"])
    return [
        path
        for folder, theirs in ((source.photos, pictured), (source.references, references))
        for name, path in folder.paths.items()
        if name in theirs or scrubber.names_someone(name)
    ]


def search_outside(
    store: Warehouse, source: Build | None, scrubber: Scrubber, person: Person, knowledge: Knowledge
) -> dict[str, list[str]]:
    """The source's files and the earlier outputs that hold the person, and those that could not be searched."""
    sources = {path: _names_them(path, scrubber) for path in (source.layout.files if source else [])}
    outputs = {path: _names_them(path, scrubber) for path in earlier_outputs(store) if path.exists()}
    for path in outputs:
        if scrubber.names_someone(str(path)):
            outputs[path] = True
            (store.root / record_of(path)).unlink()
    photos = _photo_files(source, scrubber, person, knowledge) if source else []
    unsearched = [str(path) for path, found in (sources | outputs).items() if found is None]
    if not sources:  # a database, or a source that is out of reach
        unsearched += [] if photos else [store.manifest().build["options"]["source"]]
    return {
        "source_files": [str(path) for path in (*filter(sources.get, sources), *photos)],
        "outputs": [str(path) for path in filter(outputs.get, outputs)],
        "unsearched": unsearched,
    }
