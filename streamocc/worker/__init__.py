"""The live driver: it feeds tasks from Kafka and commits what they return."""
