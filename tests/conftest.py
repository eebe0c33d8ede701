import contextlib
import os
import uuid

import pytest

from stream_cluster.kafka import connect
from stream_cluster.settings import Settings
from tests.support.broker import NoBroker, real_broker


@pytest.fixture(scope="session")
def broker():
    with contextlib.ExitStack() as stack:
        try:
            running = stack.enter_context(real_broker())
        except NoBroker as reason:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))
        yield running


@pytest.fixture(params=["confluent-kafka", "kafka-python"])
def library(request):
    return request.param


@pytest.fixture
def client(broker, library):
    return connect(Settings(bootstrap_servers=broker.address, client=library))


@pytest.fixture
def topic():
    """A name that no other test uses, even on a shared broker."""
    return f"test-{uuid.uuid4().hex[:12]}"
