from dataclasses import dataclass
from functools import cached_property

import pytest

from hyperqa.tasks.graph.schema import describe
from hyperqa.tasks.readers import locate


@dataclass
class Read:
    """A source's tables, told in names."""

    tables: dict
    report: dict

    @cached_property
    def facts(self):
        names = self.tables["entities"]["name"].to_list()
        relations = self.tables["relations"]["relation"].to_list()
        return {(names[head], relations[code], names[tail]) for head, code, tail in self.tables["facts"].iter_rows()}

    def tails(self, head, relation):
        return {tail for name, label, tail in self.facts if (name, label) == (head, relation)}

    @property
    def types(self):
        return dict(self.tables["relations"]["relation", "value_type"].rows())

    @property
    def links(self):
        return {relation for relation, kind in self.types.items() if kind == "entity"}

    @property
    def units(self):
        return dict(self.tables["relations"]["relation", "unit"].drop_nulls().rows())

    @property
    def classes(self):
        members = {}
        for entity, name in self.tables["classes"].filter(inferred=False)["entity", "class"].iter_rows():
            members.setdefault(name, []).append(self.tables["entities"]["name"][entity])
        return {name: sorted(found) for name, found in members.items()}

    def aliases(self, name):
        return set(self.tables["entities"].filter(name=name, literal=False)["aliases"].item())

    @property
    def account(self):
        return "\n".join(f"{file}: {note}" for file, notes in self.report.items() for note in notes)


@pytest.fixture
def read_source(tmp_path):
    """Read a path or a URL, or the test's folder once these files are written into it."""

    def read(source, encoding=None):
        if isinstance(source, dict):
            for name, content in source.items():
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
            source = tmp_path
        found = locate(source, encoding=encoding).read()
        found.refuse_if_mostly_bad()
        tables = found.tables()
        return Read(tables | describe(tables), found.report())

    return read
