"""The recorder and the evicter, each of which wires several parts together."""
