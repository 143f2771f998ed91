"""The facts that runs were scored on stay, so that a later drop can be explained."""

PIN = "facts of "  # and a data version: a key of `Manifest.kept`
PINNED = ("entities", "relations", "facts")  # its files' tables, in order
