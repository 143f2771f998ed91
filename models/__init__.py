"""Networks, batching and the training loop, on torch and numpy alone."""
