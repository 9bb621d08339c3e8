"""The local cluster and image builds behind ./dev. Not part of the wheel."""
