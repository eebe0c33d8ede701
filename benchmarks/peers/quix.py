"""Quix Streams copying JSON messages, with no model. At least once."""

import sys
import tempfile

from quixstreams import Application

address, source, target = sys.argv[1:]
with tempfile.TemporaryDirectory() as state:
    app = Application(
        address, consumer_group=target, auto_offset_reset="earliest", state_dir=state, loglevel="ERROR"
    )
    app.dataframe(app.topic(source)).to_topic(app.topic(target))
    app.run()
