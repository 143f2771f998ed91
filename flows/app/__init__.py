"""The server behind `hyperqa app`: its routes, their documents and its guard."""
