kafka:
  bootstrap_servers: kafka:9092
metrics:
  host: 0.0.0.0
