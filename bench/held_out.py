"""Two synthetic data sets that take no part in tuning. Do not profile or optimize on them."""

import numpy as np
from scipy import sparse


def make_dense() -> sparse.csr_array:
    """Make binary attributes by thresholding a linear model with five latent factors."""
    rng, row_count, item_count = np.random.default_rng(101), 120_000, 90
    loadings = rng.normal(size=(5, item_count)) * rng.uniform(0.3, 1.6, item_count)
    scores = rng.normal(size=(row_count, 5)) @ loadings + rng.normal(size=(row_count, item_count))
    return sparse.csr_array(scores / scores.std(axis=0) < rng.uniform(-1.3, 1.1, item_count))


def make_sparse() -> sparse.csr_array:
    """Make playlists: runs of tracks from a few albums, whose popularity follows a power law."""
    rng, row_count, album_count, album_size = np.random.default_rng(102), 350_000, 4_000, 13
    run_rows = np.repeat(np.arange(row_count), rng.geometric(0.35, row_count))
    weights = 1 / np.arange(8, album_count + 8) ** 0.9
    albums = rng.choice(album_count, len(run_rows), p=weights / weights.sum())
    runs, tracks = np.nonzero(rng.random((len(albums), album_size)) < 0.75 ** np.arange(album_size))
    items = rng.permutation(album_count * album_size)[albums[runs] * album_size + tracks]
    coordinates = run_rows[runs].astype(np.int32), items.astype(np.int32)
    return sparse.csr_array((np.ones(len(items), bool), coordinates))


GENERATORS = {"held-out dense": make_dense, "held-out sparse": make_sparse}
MIN_COUNTS = {"held-out dense": 35_000, "held-out sparse": 15}
