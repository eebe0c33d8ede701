"""The deployment files, read."""

from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]


def load(path):
    return yaml.safe_load((ROOT / path).read_text())


COMPOSE = load("docker-compose.yml")
SERVICES = COMPOSE["services"]
MANIFEST = load("deploy/kubernetes.yaml")
POD = MANIFEST["spec"]["template"]
[CONTAINER] = POD["spec"]["containers"]
