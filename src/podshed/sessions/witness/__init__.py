"""Which containers get a witness, and what it looks like. The script is in the chart."""
