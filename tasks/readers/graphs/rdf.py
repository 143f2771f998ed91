"""From RDF statements to named entities, classes and relations in plain words."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from hyperqa.tasks.readers.formats.cells import clean_column
from hyperqa.tasks.readers.graphs.hierarchy import with_superclasses
from hyperqa.tasks.readers.graphs.statements import read_statements
from hyperqa.tasks.readers.graphs.triples import split_tails
from hyperqa.tasks.readers.graphs.wikidata import common_labels
from hyperqa.tasks.readers.journal import counted, listed
from hyperqa.tasks.readers.source import Source
from hyperqa.tasks.readers.wording import plain_words, split_unit

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_OWL = "http://www.w3.org/2002/07/owl#"
_SKOS = "http://www.w3.org/2004/02/skos/core#"
_XSD = "http://www.w3.org/2001/XMLSchema#"
_WIKIDATA = "http://www.wikidata.org/entity/"
_WIKIDATA_DIRECT = "http://www.wikidata.org/prop/direct/"
_LABELS = (
    *(f"{_SKOS}prefLabel", f"{_RDFS}label", "http://xmlns.com/foaf/0.1/name"),
    *("http://schema.org/name", "https://schema.org/name"),
)
_ALIASES = (f"{_SKOS}altLabel", "http://schema.org/alternateName", "https://schema.org/alternateName")
# In any vocabulary. These stay facts, and give an alias to what has a label.
_NAMING_WORDS = ("name", "label", "full name", "has name", "fn")
_TITLE_WORDS = ("title", "has title")
_GIVEN_NAMES = ("given name", "first name")
_FAMILY_NAMES = ("family name", "last name", "surname")
_TYPES = (f"{_RDF}type", f"{_WIKIDATA_DIRECT}P31")
_SUBCLASSES = (f"{_RDFS}subClassOf", f"{_WIKIDATA_DIRECT}P279")
_EMPTY_CLASSES = (f"{_OWL}Thing", f"{_OWL}NamedIndividual", f"{_RDFS}Resource")
_UNIT_TYPES = r"(?i)dbpedia\.org/datatype/|/units?[/#]"
_LOCAL = r"([^/#:]+)[/#]*$"
col = pl.col

# English first, then what claims no language or every one.
_FOREIGNNESS = (
    pl.when(col("language") == "en")
    .then(0)
    .when(col("language").str.starts_with("en-"))
    .then(1)
    .when(col("language").is_null() | (col("language") == "mul"))
    .then(2)
    .otherwise(3)
)
FOREIGN = 3


def _local_name(iri: str) -> str:
    match = re.search(_LOCAL, iri)
    return unquote(match[1]) if match else iri


def _labels(statements: pl.DataFrame) -> pl.DataFrame:
    """(entity, name), each entity's best name first."""
    rank = col("predicate").replace_strict({iri: place for place, iri in enumerate((*_LABELS, *_ALIASES))})
    ranked = statements.sort(col("predicate").is_in(_ALIASES), _FOREIGNNESS, rank, "object")
    return ranked.select(entity="subject", name="object")


def _names_from_facts(statements: pl.DataFrame, labelled: pl.Series, predicates: pl.Series) -> pl.DataFrame:
    words = {iri: plain_words(_local_name(iri)) for iri in predicates}

    def texts(wanted: tuple[str, ...]) -> pl.DataFrame:
        rank = {iri: wanted.index(name) for iri, name in words.items() if name in wanted}
        found = statements.filter("literal", col("predicate").is_in(list(rank)))
        found = found.sort(col("predicate").replace_strict(rank, return_dtype=pl.Int32), _FOREIGNNESS, "object")
        return found.select(entity="subject", name="object").unique("entity", keep="first", maintain_order=True)

    persons = texts(_GIVEN_NAMES).join(texts(_FAMILY_NAMES), on="entity")
    persons = persons.select("entity", name=pl.concat_str("name", "name_right", separator=" "))
    # A person's `title` is Dr or Manager, and so comes after their names.
    titles = texts(_TITLE_WORDS).filter(~col("entity").is_in(labelled.implode()))
    names = pl.concat([texts(_NAMING_WORDS), persons, titles])
    return names.unique("entity", keep="first", maintain_order=True)


def _names_from_iris(iris: pl.Series) -> pl.DataFrame:
    frame = pl.DataFrame({"entity": iris}).with_columns(name=col("entity").str.extract(_LOCAL))
    frame = frame.with_columns(space=col("entity").str.replace(_LOCAL, ""))
    outer = col("space").str.replace(r"[^/]+/$", "")
    # AC/DC is one name where nothing else lies under AC/, and person/7 says more than 7.
    is_alone = col("space").is_unique() & outer.is_in(col("space").implode()) & (outer != col("space"))
    is_cut = (is_alone | col("name").str.contains(r"^\d+$")) & outer.str.contains("//.+/$")
    name = pl.when(is_cut).then(col("entity").str.strip_prefix(outer)).otherwise("name")
    name = pl.when(col("entity").str.starts_with("_:")).then("entity").otherwise(name.str.replace_all("_", " "))
    names = frame.select(name.fill_null(col("entity"))).to_series()
    if len(escaped := names.filter(names.str.contains("%", literal=True)).unique()):
        names = names.replace({text: unquote(text) for text in escaped})
    if iris.str.starts_with(_WIKIDATA).any():
        names = names.replace(common_labels())
    return pl.DataFrame({"entity": iris, "name": clean_column(names)})


def _label_words(label: str) -> str:
    """Many vocabularies label a property with its identifier, or as a title."""
    if " " not in label:
        return plain_words(label)
    return label.lower() if all(word[0].isupper() for word in label.split()[1:]) else label


def _with_units(names: dict[str, str], source: Source) -> dict[str, str]:
    """`depth (mm)` is the relation depth, unless another has that name."""
    split = {iri: split_unit(name) for iri, name in names.items()}
    counts = Counter(words for words, _ in split.values())
    measured = {iri: (words, unit) for iri, (words, unit) in split.items() if unit and counts[words] == 1}
    source.units |= dict(measured.values())
    return names | {iri: words for iri, (words, _) in measured.items()}


def _relation_names(predicates: pl.Series, labels: pl.DataFrame, source: Source) -> dict[str, str]:
    """Each predicate's label, else its IRI's last part. Namesakes are told apart by their vocabulary."""
    described = {iri: iri.replace(_WIKIDATA_DIRECT, _WIKIDATA) for iri in predicates}
    found: dict[str, list[str]] = {}
    for iri, label in labels.filter(col("entity").is_in([*described, *described.values()])).iter_rows():
        found.setdefault(iri, []).append(_label_words(label))
    names = {}
    synonyms = {}
    for iri, entity in described.items():
        local = _local_name(iri)
        unlabelled = common_labels().get(local, local) if entity.startswith(_WIKIDATA) else plain_words(local)
        name, *others = found.get(iri) or found.get(entity) or [unlabelled]
        names[iri] = name
        synonyms[iri] = others
    names = _with_units(names, source)
    counts = Counter(names.values())
    vocabulary = {iri: plain_words(_local_name(re.sub(_LOCAL, "", iri).rstrip("0123456789./#"))) for iri in names}
    names = {
        iri: name if counts[name] == 1 or iri == _TYPES[0] else f"{name} ({vocabulary[iri]})"
        for iri, name in names.items()
    }
    counts = Counter(names.values())
    names = {iri: name if counts[name] == 1 else iri for iri, name in names.items()}
    for iri, others in synonyms.items():
        for other in others:
            source.add_synonym(names[iri], other)
    return names


def _spelt_values(statements: pl.DataFrame) -> pl.DataFrame:
    """A literal's text, with the unit or era that only its datatype gives."""
    datatypes = statements["datatype"].drop_nulls().unique()
    units = {iri: plain_words(_local_name(iri)) for iri in datatypes.filter(datatypes.str.contains(_UNIT_TYPES))}
    text = col("object")
    if units:
        unit = col("datatype").replace_strict(units, default=None)
        text = pl.concat_str(text, unit, separator=" ", ignore_nulls=True)
    is_year = col("datatype") == f"{_XSD}gYear"
    year = col("object").str.replace(r"^-0*(\d+)$", "$1 BC").str.replace(r"^0+(\d+)$", "$1 AD")
    return statements.with_columns(object=pl.when(is_year).then(year).otherwise(text))


def _without_translations(statements: pl.DataFrame, file: str, source: Source) -> pl.DataFrame:
    if not statements.select((_FOREIGNNESS == FOREIGN).any()).item():
        return statements
    in_english = col("language").str.contains("^en(-|$)").any().over("subject", "predicate")
    kept = statements.filter(~((_FOREIGNNESS == FOREIGN) & in_english))
    if dropped := len(statements) - len(kept):
        source.note(file, f"not read: {counted(dropped, 'translation')} of texts that are also in English")
    return kept


def _add_classes(statements: pl.DataFrame, names: pl.DataFrame, source: Source) -> list[str]:
    links = statements.filter(
        ~col("literal"), ~col("object").str.starts_with("_:"), ~col("object").is_in(_EMPTY_CLASSES)
    )
    members = links.filter(col("predicate").is_in(_TYPES)).select(
        col("subject").alias("entity"), col("object").alias("class")
    )
    parents = links.filter(col("predicate").is_in(_SUBCLASSES)).select(col("subject").alias("class"), parent="object")
    classes = with_superclasses(members, parents)
    best = names.join(classes.select(entity="class"), on="entity", how="semi").unique("entity", keep="first")
    source.classes.add_frame(classes.with_columns(col("class").replace(best["entity"], best["name"])))
    return sorted(set(best["name"]))


def read_rdf(paths: list[Path], source: Source) -> None:
    """Several files are one graph, since one may label what another uses."""
    parts = [read_statements(path, source, scope=f" in {path.name}" * (len(paths) > 1)) for path in paths]
    for path, part in zip(paths, parts, strict=True):
        source.note(path.name, f"read as RDF: {counted(len(part), 'statement')}")
        source.accepted[path.name] += len(part)
    file = paths[0].name if len(paths) == 1 else "the RDF files"
    statements = pl.concat(parts)
    texts = clean_column(statements.select(pl.when("literal").then("object")).to_series())
    statements = statements.with_columns(object=pl.when("literal").then(texts).otherwise("object"))
    if empty := statements["object"].null_count():
        source.note(file, f"not read: {counted(empty, 'empty text')}")
    statements = statements.drop_nulls("object")

    is_label = col("literal") & col("predicate").is_in([*_LABELS, *_ALIASES])
    labels = _labels(statements.filter(is_label))
    naming = statements.filter(is_label)["predicate"].unique().sort()
    statements = _spelt_values(_without_translations(statements.filter(~is_label), file, source))
    predicates = statements["predicate"].unique().sort()
    relations = _relation_names(predicates, labels, source)

    nodes = pl.concat([statements["subject"], statements.filter(~col("literal"))["object"]]).unique()
    properties = pl.concat([predicates, predicates.str.replace(_WIKIDATA_DIRECT, _WIKIDATA, literal=True)])
    labels = labels.filter(col("entity").is_in(nodes.implode()) | ~col("entity").is_in(properties.implode()))
    names = pl.concat([labels, _names_from_facts(statements, labels["entity"], predicates)])
    unnamed = nodes.filter(~nodes.is_in(names["entity"].implode()))
    names = pl.concat([names, _names_from_iris(unnamed)])
    source.names.add_frame(names)
    if len(naming):
        source.note(file, f"names: {listed(map(_local_name, naming))}, English first")
    if len(unnamed):
        source.note(file, f"named by the end of their IRI, for want of a label: {counted(len(unnamed), 'node')}")
    if classes := _add_classes(statements, names, source):
        source.note(file, f"classes: {listed(classes)}")

    relation = col("predicate").replace_strict(relations, return_dtype=pl.String)
    facts = statements.select("literal", head="subject", relation=relation, tail="object")
    only_links = facts.group_by("relation").agg(col("literal").any()).filter(~col("literal"))["relation"]
    source.value_types |= dict.fromkeys(only_links, "entity")
    source.add_facts(file, split_tails(facts, file, source, "|;,"))
