"""Scene graphs: detection, Neural Motifs, and their ties to faces and facts."""
