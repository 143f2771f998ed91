"""Splits, training, scoring, re-evaluation and reproduction."""
