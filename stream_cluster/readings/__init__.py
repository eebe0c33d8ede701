"""From bytes to features.

`decoding` turns messages into objects, `unpacking` finds the readings in them, `joining` completes those of
one metric, and `flattening` makes a `Table` of columns. `roles` says which columns the models get. Every step
gives the same result however its input is cut into batches.
"""
