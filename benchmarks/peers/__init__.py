"""Other ways to move the messages. Each is a script that takes a broker, an input and an output topic."""
