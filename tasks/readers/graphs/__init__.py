"""Graphs: plain triples, RDF, Wikidata, and node and edge tables."""
