"""The parts of the manual that are made from the source. ./dev docs writes them."""
