"""A pod is good for one use. No Python name in this package is public: see the README."""

__version__ = "0.1.0"
