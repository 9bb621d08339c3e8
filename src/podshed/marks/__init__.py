"""The labels, annotations and policy that podshed stores. Pure: no clock and no I/O."""
