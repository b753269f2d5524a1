"""Search strategies. `an.mine(method=...)` takes one of these, or its name in lower case."""

from .mining.dic import DIC
from .mining.hash_tree import HashTree
from .mining.lookahead import Levelwise, Lookahead
from .mining.partition import Partition
from .mining.sampling import Sampling

__all__ = ["DIC", "HashTree", "Levelwise", "Lookahead", "Partition", "Sampling"]
