"""One-class models: arrays in, scores out. A higher score is more anomalous."""
