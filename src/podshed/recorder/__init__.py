"""The recorder's process: it wires the webhooks and the audit intake to a server and its certificate."""
