"""`kubectl podshed`: what people see of the marks, and do to them, with their own credentials."""
