"""From words and places to entities."""
