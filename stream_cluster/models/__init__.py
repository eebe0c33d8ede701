"""The clustering models. They know nothing of Kafka or JSON."""
