"""`an.read`: from files as people save them to transactions.

`source` opens the bytes, once. The module of the format parses them into a `grid.Grid` of text,
whose header `header` finds, or into a `columns.ColumnSource` with names and types. From there on,
`data` validates and encodes a file as it does a frame.
"""
