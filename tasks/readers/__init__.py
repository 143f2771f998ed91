"""Readers. Past this package, nothing knows which data set it works on."""

from pathlib import Path

from hyperqa.tasks.readers import fvqa, kvqa, metaqa, pathquestion, tables, visual_genome, vrd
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


def locate(folder: Path, format: str | None, subset: str | None) -> Layout:
    """Find a source's files. Without a format, the folder's file names decide."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. A source is a folder that holds, at least, a file of facts.")
    if format is None:
        format = next((name for name, reader in FORMATS.items() if reader.recognises(folder)), "tables")
    if format not in FORMATS:
        raise UserError(f"There is no format {format!r}. Choose one of {', '.join(FORMATS)}.")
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
