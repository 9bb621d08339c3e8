"""A pod is good for one use. The README says what is public."""

__version__ = "0.1.0"
