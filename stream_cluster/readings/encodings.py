"""Chooses how message bytes are decoded."""

from stream_cluster.readings.decoding import Decoder, decode_messages
from stream_cluster.settings import Settings


def make_decoder(settings: Settings) -> Decoder:
    return decode_messages
