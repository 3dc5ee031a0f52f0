"""The report: one HTML file that works offline, whose size does not grow with the history."""
