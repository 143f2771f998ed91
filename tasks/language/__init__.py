"""Words: cleaning, vectors, numbers, dates and units."""
