"""The transport on kafka-python: the default."""
