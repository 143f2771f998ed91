"""The stages of a build, their graph and their runner."""
