"""One module for each kind of step in a pipeline."""
