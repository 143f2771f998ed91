"""A loaded model that answers new questions about new photos."""
