"""Prefect flows, deployments, the Python API and the command line."""
