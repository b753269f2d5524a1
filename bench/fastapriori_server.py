"""fastapriori in an interpreter of its own, since its builds end at Python 3.13.

The arguments are a long table as Parquet, a support and a confidence. The line `run` mines it.
Any other line is answered with the last result's length and its sums of confidence and lift.
"""

import sys

import pandas as pd
from fastapriori import find_associations

frame, sums = pd.read_parquet(sys.argv[1]), ()
options = {"min_support": float(sys.argv[2]), "min_confidence": float(sys.argv[3])}
for line in sys.stdin:
    if line == "run\n":
        rules = find_associations(frame, "order", "item", sorted_by=None, **options)
        print(flush=True)
        sums = len(rules), rules["confidence"].sum(), rules["lift"].sum()
        del rules
    else:
        print(*sums, flush=True)
