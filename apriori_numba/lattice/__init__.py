"""The itemset lattice: levels, the join, the prune and the superset cache, in NumPy."""
