"""One folder or file for each kind of model, from tables to batches and back."""
