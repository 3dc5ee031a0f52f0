"""The transport on librdkafka, through confluent-kafka: the fast option."""
