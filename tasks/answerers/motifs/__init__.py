"""Neural Motifs and its frequency baseline, which make scene graphs."""
