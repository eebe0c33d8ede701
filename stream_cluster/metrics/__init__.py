"""What the worker shows to Prometheus."""
