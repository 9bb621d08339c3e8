"""The evicter's process: it wires sessions, keystones and eviction to one reconciler for each pod."""
