"""The searches for frequent, closed and maximal itemsets and generators, and their methods."""
