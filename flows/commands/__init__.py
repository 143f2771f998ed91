"""The commands, by job. Each is one typed function; `definition.py` says how to add one."""
