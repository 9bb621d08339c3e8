"""What the operator has asked for: the policy's rules, and a pause. Only `informer` does any I/O."""
