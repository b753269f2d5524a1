"""Support counting: the counters, and the cost model that chooses among them."""
