"""The broker: it checks each call, and runs it in a single-use pod."""
