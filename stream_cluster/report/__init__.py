"""One HTML page of pictures of the clusters. `page` and `pictures` need the `report` extra."""
