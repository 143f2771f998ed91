"""One commit's knowledge base in memory: its schema, edges, names and walks."""
