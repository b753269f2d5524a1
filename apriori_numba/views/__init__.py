"""Text, plots and the explorer. They take plain tables, or the protocols in `protocols.py`."""
