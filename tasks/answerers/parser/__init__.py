"""The default model, which reads a question into a program."""
