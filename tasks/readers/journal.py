"""The account of one reading: how each file was read, and which rows were turned away."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from hyperqa.warehouse import UserError

MOST_LISTED = 12


@dataclass
class Journal:
    encoding: str | None = None  # the user's word, which overrules detection
    notes: dict[str, list[str]] = field(default_factory=dict)
    rejects: list[tuple[str, int | None, str]] = field(default_factory=list)
    accepted: Counter[str] = field(default_factory=Counter)

    def note(self, file: str, text: str) -> None:
        """Notes are kept with the build, so they name columns and counts, and never what a row says."""
        if text not in self.notes.setdefault(file, []):
            self.notes[file].append(text)

    def reject(self, file: str, line: int | None, reason: str) -> None:
        self.rejects.append((file, line, reason))

    def reject_lines(self, file: str, lines: Iterable[int | None], reason: str) -> None:
        self.rejects += [(file, line, reason) for line in lines]

    def report(self) -> dict[str, list[str]]:
        """What there is to say about each file."""
        report = {file: list(notes) for file, notes in self.notes.items()}
        for file, count in Counter(file for file, _, _ in self.rejects).items():
            report.setdefault(file, []).append(f"rejected: {counted(count, 'row')}, listed in the rejects view")
        return report

    def refuse_if_mostly_bad(self) -> None:
        for file, bad in Counter(file for file, _, _ in self.rejects).items():
            if bad > self.accepted[file]:
                _, line, reason = next(reject for reject in self.rejects if reject[0] == file)
                where = f"Line {line}" if line else "The first"
                raise UserError(f"{file}: {bad} of {bad + self.accepted[file]} rows are unusable. {where}: {reason}.")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(names[:MOST_LISTED]) + more
