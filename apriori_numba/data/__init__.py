"""The input formats in memory, their validation, and the compact form that the miner reads.

Files, frames and Dask partitions all become a `table.Table`. `validation` checks it against its
`profile`, and the module of its layout (`baskets`, `long`, `onehot` or `records`) encodes it as a
`dataset.Dataset`, which `Transactions` wraps.
"""
