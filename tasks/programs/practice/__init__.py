"""Practice questions: programs sampled from a knowledge base, and worded by a general grammar."""
