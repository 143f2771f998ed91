"""From photos to faces and scene graphs."""
