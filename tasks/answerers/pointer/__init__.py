"""What the default model may answer, and how its choices become answers with evidence."""
