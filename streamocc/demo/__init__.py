"""The real worker on an embedded broker, with real data and a live view."""
