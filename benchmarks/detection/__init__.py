"""How well streamocc ranks anomalies, beside its peers."""
