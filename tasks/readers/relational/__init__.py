"""Tables whose rows are things: their keys, links, names and values."""
