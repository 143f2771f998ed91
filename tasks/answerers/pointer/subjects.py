"""Who some questions are about: their links, and the groups that operators span.

A *group* is one linked entity, all the people in the photo, or all the names in the question.
"""

import numpy as np
import polars as pl

from hyperqa.tasks.graph.arrays import Columns, Groups, Part, columns_of, places, stacked, take
from hyperqa.tasks.linking.links import NAMED, PICTURED

SCOPES = ("one", "photo", "names")
MAX_GROUP = 40
NO_TOPIC = -1
col = pl.col

_LINK = {
    "question": col("question"),
    "seed": col("entity"),
    "source": col("source").replace_strict(
        {"question": 0, "given": 0, "photo": 1, "face": 1, "concept": 2, "similar": 3, "object": 4}
    ),
    "score": col("score").fill_null(0),
    **{name: col(name).fill_null(0) for name in ("position", "out_of")},
    **{name: col(name).fill_null(NO_TOPIC) for name in ("start", "end")},
    "named": col("source").is_in(NAMED) & col("start").is_not_null(),
    "pictured": col("source").is_in(PICTURED),
    "exact": col("source").is_in(NAMED + PICTURED),
    **{source: col("source") == source for source in ("concept", "object")},
}
_GROUP = {
    "question": np.int32(),
    "link": np.int32(-1),
    "start": np.int32(NO_TOPIC),
    "size": np.int64(1),
    "scope": np.int8(),
}
_MEMBER = {"link": np.int32(), "group": np.int32(), "bit": np.int64(1)}


class Subjects:
    """
    links    in order of question. Link number i alone is group number i
    groups   question, link (-1 for several), start (of its name in the question), size, scope
    roster   the members of the groups: link, group, bit (its place in a subset's mask),
             question, seed; in order of group
    """

    def __init__(self, links: pl.DataFrame) -> None:
        self.links = columns_of(links.select(**_LINK))
        question = self.links["question"]
        start = self.links["start"]
        numbers = np.arange(len(links))
        named = numbers[self.links["named"]]
        named = named[np.lexsort((start[named], question[named]))]
        pictured = numbers[self.links["pictured"]]
        several = {
            "photo": (pictured, self.links["position"][pictured] - 1, self.links["out_of"][pictured]),
            "names": (named, places(question[named]), np.bincount(question[named])[question[named]]),
        }
        groups: list[Part] = [{"question": question, "link": numbers, "start": start}]
        roster: list[Part] = [take({"link": numbers, "group": numbers}, self.links["exact"])]
        for scope, (link, place, size) in several.items():
            link, place, size = (column[(size > 1) & (size <= MAX_GROUP)] for column in (link, place, size))
            each = Groups(question[link])
            before = sum(len(part["question"]) for part in groups)
            groups.append(take({"question": question[link], "size": size}, each.first) | {"scope": SCOPES.index(scope)})
            roster.append({"link": link, "group": before + each.of_row, "bit": 1 << place.astype(np.int64)})
        self.groups = stacked(groups, _GROUP)
        joined = stacked(roster, _MEMBER)
        self.roster: Columns = joined | {name: self.links[name][joined["link"]] for name in ("question", "seed")}
