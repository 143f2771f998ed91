"""Graph networks over scene graphs, and their baselines."""
