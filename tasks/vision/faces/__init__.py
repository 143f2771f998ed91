"""Linking faces to entities: detection, embedding, the gallery and places in the photo."""
