"""Results as plain text, by job."""
