"""Stages from tables to tables: reading, linking, walking, training and scoring."""
