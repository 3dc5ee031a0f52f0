"""Streaming anomaly detection for Kafka, with one-class models and late labels."""
