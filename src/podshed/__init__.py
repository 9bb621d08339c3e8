"""A pod is good for one use. docs/reference/README.md says what is public."""

__version__ = "0.2.0"
