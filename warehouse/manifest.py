"""The list of files that make one commit."""

from dataclasses import dataclass, field
from typing import Any

from hyperqa.warehouse.errors import UserError

FORMAT = 2
SHORTEST_ID = 4


def matching_run(known: list[str], given: str) -> str | None:
    """A run's id, from the whole of it or from its end."""
    found = [run for run in known if run == given or (len(given) >= SHORTEST_ID and run.endswith(given))]
    if len(found) > 1:
        raise UserError(f"Several runs end in {given}: {', '.join(found)}.")
    return found[0] if found else None


@dataclass
class Manifest:
    """One commit. Files are named relative to the warehouse, so that it can move."""

    format: int = FORMAT
    version: int = 0
    tables: dict[str, list[str]] = field(default_factory=dict)
    build: dict[str, Any] = field(default_factory=dict)
    runs: list[str] = field(default_factory=list)
    # Files that no view shows, by owner: stage records, embeddings, the facts behind an evaluation.
    kept: dict[str, list[str]] = field(default_factory=dict)
    forgotten: dict[str, Any] = field(default_factory=dict)
    accepted: dict[str, Any] = field(default_factory=dict)

    def files(self) -> set[str]:
        return {file for files in (*self.tables.values(), *self.kept.values()) for file in files}
