"""Removing a person from all that a warehouse keeps, and keeping them out of later builds."""
