"""`kubectl podshed doctor`: one module for each group of checks."""
