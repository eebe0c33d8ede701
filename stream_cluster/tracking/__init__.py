"""What users are told about clusters: lasting ids, events, drift and descriptions."""
