"""From bytes to features.

`decoding` turns messages into objects, `flattening` turns those into a `Table` of columns, and `roles`
says which columns the models get. Every step gives the same result however its input is cut into batches.
"""
