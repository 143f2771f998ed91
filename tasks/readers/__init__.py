"""Readers. Past this package, nothing knows which data set it works on."""

from dataclasses import replace
from pathlib import Path

from hyperqa.tasks.readers import tables
from hyperqa.tasks.readers.addresses import is_url
from hyperqa.tasks.readers.data_sets import fvqa, kvqa, metaqa, pathquestion, visual_genome, vrd
from hyperqa.tasks.readers.files import check_encoding
from hyperqa.tasks.readers.source import Layout
from hyperqa.warehouse import UserError

FORMATS = {
    "kvqa": kvqa,
    "pathquestion": pathquestion,
    "metaqa": metaqa,
    "fvqa": fvqa,
    "qavg": visual_genome,
    "vrd": vrd,
    "tables": tables,
}
_FILE_SCHEMES = ("sqlite:///", "duckdb:///")


def _folder_layout(folder: Path, format: str | None, subset: str | None) -> Layout:
    if format is None:
        format = next((name for name, reader in FORMATS.items() if reader.recognises(folder)), "tables")
    reader = FORMATS[format]
    if not hasattr(reader, "subsets"):
        if subset:
            raise UserError(f"The {format} format has no subsets. Leave out --subset.")
        return reader.layout(folder, None)
    present = reader.subsets(folder)
    if not present:
        raise UserError(f"{folder} holds no {format} question files.")
    chosen = [name for name in present if subset is None or name.lower() == subset.lower().replace("_", "-")]
    if len(chosen) != 1:
        raise UserError(f"Choose a subset of {folder} with --subset: {', '.join(present)}.")
    return reader.layout(folder, chosen[0])


def locate(
    source: str | Path, format: str | None = None, subset: str | None = None, encoding: str | None = None
) -> Layout:
    """Find a source's files. Without a format, a folder's file names decide."""
    if format is not None and format not in FORMATS:
        raise UserError(f"There is no format {format!r}. Choose one of {', '.join(FORMATS)}.")
    if encoding:
        check_encoding(encoding)
    if str(source).startswith(_FILE_SCHEMES):
        source = str(source).split(":///", 1)[1]
    if not is_url(source) and Path(source).is_dir():
        return replace(_folder_layout(Path(source), format, subset), encoding=encoding)
    if not is_url(source) and not Path(source).is_file():
        raise UserError(f"{source} does not exist. A source is a file, a folder or a database URL.")
    if subset or format not in (None, "tables"):
        raise UserError("--format and --subset are for a data set's folder.")
    layout = tables.database_layout(str(source)) if is_url(source) else tables.file_layout(Path(source))
    return replace(layout, encoding=encoding)
