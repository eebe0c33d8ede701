"""Builds the Grafana dashboard. `python -m deploy.grafana.generator` writes its JSON."""
