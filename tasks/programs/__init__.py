"""The algebra that questions are read into: its nodes, executor, English and SQL."""
