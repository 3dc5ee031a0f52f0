"""The offline driver: it feeds tasks from a file or from topics, and sums up what they return."""
