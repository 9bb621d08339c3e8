"""JSONPath as kubectl has it, which is a template language and far from RFC 9535."""
