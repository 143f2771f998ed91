"""Facts in N-Triples, with names taken from their labels."""

import logging
from pathlib import Path
from urllib.parse import unquote

import rdflib
from rdflib.exceptions import ParserError
from rdflib.namespace import FOAF, RDFS, SKOS
from rdflib.plugins.parsers.ntriples import W3CNTriplesParser
from rdflib.term import Node

from hyperqa.tasks.language.text import clean
from hyperqa.tasks.readers.files import numbered_lines
from hyperqa.tasks.readers.source import Source

_LABELS = {str(RDFS.label), str(SKOS.prefLabel), str(FOAF.name), "http://schema.org/name"}
rdflib.NORMALIZE_LITERALS = False  # or "007"^^xsd:integer would become 7
# It warns of terms that it could not write back or convert, and we do neither.
logging.getLogger("rdflib.term").setLevel(logging.ERROR)


class _Triples(list[tuple[Node, Node, Node]]):
    def triple(self, subject: Node, predicate: Node, value: Node) -> None:
        self.append((subject, predicate, value))


class _OwnLabels(dict[str, str]):
    """Keeps a blank node's label from the file; a generated one would change with every read."""

    def get(self, key: str, default: object = None) -> str:
        return f"_:{key}"


def _short(iri: str) -> str:
    return unquote(iri.rstrip("/").replace("#", "/").rsplit("/", 1)[-1])


def read_ntriples(path: Path, source: Source) -> None:
    triples, lines = _Triples(), list[int]()
    parser = W3CNTriplesParser(triples, bnode_context=_OwnLabels())  # type: ignore[arg-type]
    for line, text in numbered_lines(path):
        try:
            parser.parsestring(text.strip() + "\n")
        except (ParserError, ValueError):
            source.reject(path.name, line, "not an N-Triples statement")
        lines += [line] * (len(triples) - len(lines))

    labels: dict[str, list[tuple[bool, bool, str]]] = {}
    facts = []
    for line, (subject, predicate, value) in zip(lines, triples, strict=True):
        alias = predicate == SKOS.altLabel
        if isinstance(value, rdflib.Literal) and (alias or str(predicate) in _LABELS):
            foreign = not (value.language or "en").startswith("en")
            labels.setdefault(str(subject), []).append((alias, foreign, clean(value)))
            source.accepted[path.name] += 1
        else:
            facts.append((line, subject, predicate, value))

    names = {iri: list(dict.fromkeys(label for *_, label in sorted(found))) for iri, found in labels.items()}
    predicates = {str(predicate) for _, _, predicate, _ in facts}
    spelt = {iri: names.get(iri, [_short(iri)])[0] for iri in predicates}
    short_names = list(spelt.values())
    relations = {iri: name if short_names.count(name) == 1 else iri for iri, name in spelt.items()}
    for line, subject, predicate, value in facts:
        source.add_fact(path.name, line, [str(subject), relations[str(predicate)], clean(str(value))])
        for node in (subject, value):
            if not isinstance(node, rdflib.Literal):
                source.names[str(node)] = _short(str(node))
    for iri, (name, *aliases) in names.items():
        if iri not in predicates:
            source.names[iri], source.aliases[iri] = name, aliases
