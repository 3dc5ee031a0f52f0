"""Kafka: the transport interface, its two adapters, and the topics that a worker owns."""
