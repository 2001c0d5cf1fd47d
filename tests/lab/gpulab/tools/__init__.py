"""The commands that a simulated host imitates. They use the standard library alone, to start quickly."""
