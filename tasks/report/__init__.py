"""The HTML report, and the card for one answer."""
