"""Compiled loops: bit-matrix packing, support counting, and general primitives on arrays."""
