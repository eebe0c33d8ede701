"""Kafka to engine to Kafka, exactly once.

`loop` keeps a place in the group and recovers from failures. `session` is the work between two recoveries,
which `leader` and `follower` each do in their own way.
"""
