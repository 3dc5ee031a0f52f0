"""The offline driver: it feeds a task from a file and sums up what it returns."""
