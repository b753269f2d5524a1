"""Subgroup discovery: conditions on a table's columns, and the search of their conjunctions."""
