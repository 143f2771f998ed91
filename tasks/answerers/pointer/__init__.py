"""What the pointer model may answer, and how its choices become answers with evidence."""
