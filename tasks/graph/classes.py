"""Each entity's classes: those that the source declares, and for the rest, ones inferred from their relations.

Entities that head the same relations are one *kind*. A kind is named by a relation that points at nearly all of it.
Any other relation with a noun for a name makes a class of just its tails, so that `capital` never claims every city.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from hyperqa.tasks.graph.arrays import EntityCodes, paired, spread
from hyperqa.tasks.graph.name_index import keys_of
from hyperqa.tasks.language import roles
from hyperqa.tasks.language.text import class_name, local_name, name_key
from hyperqa.warehouse.schemas import conform

MAX_INFERRED = 60  # of kinds, and again of classes of tails; whatever is left is a plain thing
MOST = 0.5
NEARLY_ALL = 0.8
_LARGE_KIND = 0.2  # of all entities
_MIN_SHARE_KNOWN = 0.05  # of a relation's facts, that must meet names of countries for them to be countries
_MIN_KNOWN = 2
MIN_SHARE_JOINED = 0.1  # of a relation's facts, for a class to be listed at one of its ends
MAX_JOINED = 8
_SAMPLED_FACTS = 300  # of each relation, to find those classes
THING = "thing"
_NONE = -1
col = pl.col


class Role(NamedTuple):
    """One end of one relation."""

    relation: str
    code: int
    facts: int
    members: EntityCodes


def _roles(relations: pl.DataFrame, facts: pl.DataFrame, end: str, wanted: np.ndarray) -> list[Role]:
    """The roles that some wanted entity plays at the "head" or "tail", the largest first."""
    keys = np.sort(paired(facts["relation"].to_numpy(), facts[end].to_numpy()))
    keys = keys[np.diff(keys, prepend=_NONE) > 0]
    starts = keys.searchsorted(np.arange(1, len(relations), dtype=np.int64) << 32)
    members = np.split(keys.astype(np.int32), starts)
    found = [
        Role(name, code, size, members[code]) for name, code, size in relations["relation", "code", "facts"].rows()
    ]
    return sorted((role for role in found if wanted[role.members].any()), key=lambda role: -len(role.members))


def _commonest(numbers: np.ndarray) -> tuple[int, float]:
    """The number that most members have, and their share of all."""
    counts = np.bincount(numbers[numbers != _NONE], minlength=1)
    return int(counts.argmax()), counts.max() / len(numbers)


def _kinds(heads: list[Role], open_to_class: np.ndarray) -> tuple[np.ndarray, list[list[Role]]]:
    """Each entity's kind, and each kind's roles. A role joins the kind that holds most of its members."""
    kind_of = np.full(len(open_to_class), _NONE, np.int16)
    kinds: list[list[Role]] = []
    open_count = open_to_class.sum()
    for role in heads:
        members = role.members[open_to_class[role.members]]
        kind, share = _commonest(kind_of[members])
        new = members[kind_of[members] == _NONE]
        # Where facts are sparse, the roles of one large kind overlap only as much as chance would have it.
        chance = len(kinds[kind][0].members) / open_count if kinds else 0
        if share >= (MOST * chance if chance >= _LARGE_KIND else MOST):
            kinds[kind].append(role)
            kind_of[new] = kind
        elif len(new) and len(kinds) < MAX_INFERRED:
            kind_of[new] = len(kinds)
            kinds.append([role])
    return kind_of, kinds


def _kind_name(kind: int, own: list[Role], tails: list[Role], kind_of: np.ndarray) -> str:
    size = np.count_nonzero(kind_of == kind)
    own_codes = {role.code for role in own}
    inward = [role for role in tails if len(role.members) >= MOST * size]
    covers = [(np.count_nonzero(kind_of[role.members] == kind), role) for role in inward]
    covers = sorted((pair for pair in covers if pair[0] >= MOST * len(pair[1].members)), key=lambda pair: -pair[0])
    if any(roles.describes_person(role.relation) for role in own):
        return "person"
    for covered, role in covers:
        # A relation within a kind, such as `rival`, says nothing of what the kind is.
        if role.code not in own_codes and covered >= NEARLY_ALL * size and (noun := roles.tail_noun(role.relation)):
            return noun
    if any(roles.points_at_place(role.relation) for _, role in covers):
        return "place"
    noun = next(filter(None, (roles.tail_noun(role.relation) for role in own)), None)
    return f"{THING} with {noun}" if noun else THING


def _inferred(relations: pl.DataFrame, facts: pl.DataFrame, open_to_class: np.ndarray) -> list[tuple[str, EntityCodes]]:
    """Named sets that cover the entities open to a class."""
    tails = _roles(relations, facts, "tail", open_to_class)
    kind_of, kinds = _kinds(_roles(relations, facts, "head", open_to_class), open_to_class)
    names = [_kind_name(kind, own, tails, kind_of) for kind, own in enumerate(kinds)]
    found = [(name, np.flatnonzero(kind_of == kind)) for kind, name in enumerate(names)]
    class_of = kind_of.copy()  # each entity's first
    nouns = {role.code: roles.tail_noun(role.relation) for role in tails}
    for role in sorted(tails, key=lambda role: (nouns[role.code] is None, -role.facts)):
        members = role.members[open_to_class[role.members]]
        new = members[class_of[members] == _NONE]
        number, share = _commonest(class_of[members])
        noun = nouns[role.code]
        has_a_name = share >= NEARLY_ALL and not names[number].startswith(THING)
        is_own_class = not has_a_name and len(members) >= MOST * len(role.members)
        if noun and (noun in names or (is_own_class and len(names) < len(kinds) + MAX_INFERRED)):
            name = noun
        elif share >= MOST and (not noun or share >= NEARLY_ALL):
            name, members = names[number], new
        else:
            name, members = "place" if roles.points_at_place(role.relation) else THING, new
        if len(members):
            names += [name] * (name not in names)
            class_of[new] = names.index(name)
            found.append((name, members))
    return [*found, (THING, np.flatnonzero(open_to_class & (class_of == _NONE)))]


def _places_by_name(
    entities: pl.DataFrame, relations: pl.DataFrame, facts: pl.DataFrame, open_to_class: np.ndarray
) -> Iterator[tuple[str, EntityCodes]]:
    """Countries and continents, where one end of a relation often meets them. A film called Brazil is neither."""
    candidates = entities.select("code", "name").filter(open_to_class, ~col("name").str.contains(r"\d"))
    keys = keys_of(candidates["name"], name_key).str.replace(roles.STATE_TITLE, "")
    for name, known in roles.well_known_places().items():
        named = candidates["code"].filter(keys.is_in(known))
        for end in ("head", "tail") if len(named) >= _MIN_KNOWN else ():
            met = facts.filter(col(end).is_in(named.implode())).join(relations, left_on="relation", right_on="code")
            often = pl.len().over("relation") >= _MIN_SHARE_KNOWN * col("facts")
            yield name, met.filter(often, col(end).n_unique().over("relation") >= _MIN_KNOWN)[end].unique().to_numpy()


def _typed(entities: pl.DataFrame, relations: pl.DataFrame, facts: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The (entity, class) that facts such as `type` state, with superclasses; and the nodes that stand for classes."""
    linking = relations.filter(value_type="entity")["code", "relation"].rows()
    typing = [code for code, name in linking if roles.gives_type(name)]
    subclassing = [code for code, name in linking if roles.gives_superclass(name)]
    members = facts.filter(col("relation").is_in(typing)).select(entity="head", node="tail")
    parents = facts.filter(col("relation").is_in(subclassing)).select(node="head", parent="tail")
    above = members.select("node", parent="node").unique()
    newest = above
    while len(newest):
        higher = newest.join(parents, left_on="parent", right_on="node").select("node", parent="parent_right")
        newest = higher.unique().join(above, on=["node", "parent"], how="anti")
        above = pl.concat([above, newest])
    labels = [name if " " in name else local_name(name) for name in entities["name"].gather(above["parent"])]
    named = above.with_columns(pl.Series("class", labels, pl.String))
    return members.join(named, on="node").select("entity", "class"), above["parent"]


def _numbered(names: pl.Series) -> pl.Series:
    """Class names as integers in their own order, since millions of texts are slow to sort and to group."""
    return names.cast(pl.Enum(names.unique().sort()))


def find_classes(
    entities: pl.DataFrame, relations: pl.DataFrame, facts: pl.DataFrame, declared: pl.DataFrame
) -> pl.DataFrame:
    """(entity, class, inferred). Values have no class, and neither has a node that stands for one."""
    literal = entities["literal"].to_numpy()
    typed, class_nodes = _typed(entities, relations, facts)
    stated = pl.concat([declared["entity", "class"], typed.join(declared, on="entity", how="anti")])
    plain = {name: class_name(name) for name in stated["class"].unique()}
    stated = stated.filter(~literal[stated["entity"].to_numpy()])
    parts = [stated.with_columns(col("class").replace(plain), inferred=False)]
    open_to_class = ~literal
    open_to_class[stated["entity"].to_numpy()] = False
    open_to_class[class_nodes.to_numpy()] = False
    if open_to_class.any():
        places = _places_by_name(entities, relations, facts, open_to_class)
        names, members = zip(*_inferred(relations, facts, open_to_class), *places, strict=True)
        repeated = pl.Series(names).gather(np.arange(len(names)).repeat([len(codes) for codes in members]))
        parts.append(pl.DataFrame({"entity": np.concatenate(members), "class": repeated}).with_columns(inferred=True))
    classes = pl.concat(conform("classes", part) for part in parts)
    keys = paired(classes["entity"].to_numpy(), _numbered(classes["class"]).to_physical().to_numpy())
    return classes[np.unique(keys, return_index=True)[1]]  # sorted, and a stated class before an inferred one


def joined_classes(
    relations: pl.DataFrame, facts: pl.DataFrame, classes: pl.DataFrame, entity_count: int
) -> pl.DataFrame:
    """Give each relation its `head_classes` and `tail_classes`, from an even sample of its facts."""
    relation = facts["relation"].to_numpy()
    share = _SAMPLED_FACTS / relations["facts"].to_numpy().clip(1).astype(np.float32)
    draws = np.random.default_rng(0).random(len(facts), np.float32)
    sample = facts.filter(draws < share[relation]).with_columns(sampled=pl.len().over("relation"))
    names = _numbered(classes["class"])
    sizes = names.value_counts(name="size")
    class_counts = np.bincount(classes["entity"].to_numpy(), minlength=entity_count)
    first_class = class_counts.cumsum() - class_counts
    for end in ("head", "tail"):
        nodes = sample[end].to_numpy()
        fact, row = spread(first_class[nodes], class_counts[nodes])
        pairs = sample["relation", "sampled"][fact].with_columns(names.gather(row))
        counts = pairs.group_by("relation", "class", "sampled").len()
        common = counts.filter(col("len") >= MIN_SHARE_JOINED * col("sampled")).join(sizes, on="class")
        ranked = common.sort("len", "size", "class", descending=[True, False, False])
        listed = ranked.group_by("relation").agg(col("class").head(MAX_JOINED).cast(pl.String))
        listed = relations.select("code").join(
            listed, left_on="code", right_on="relation", how="left", maintain_order="left"
        )
        relations = relations.with_columns(listed["class"].fill_null([]).alias(f"{end}_classes"))
    return relations
