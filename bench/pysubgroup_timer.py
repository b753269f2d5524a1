"""pysubgroup in an interpreter of its own, since it requires NumPy 1.

The argument is an .npz file with a boolean array for each condition, and the array `target`.
Prints the seconds of a search for the best 20 conjunctions of up to 3 conditions.
"""

import sys
import time

import numpy as np
import pandas as pd
import pysubgroup as ps

frame = pd.DataFrame(dict(np.load(sys.argv[1])))
selectors = [ps.EqualitySelector(name, True) for name in frame.columns.drop("target")]
if frame["target"].dtype == bool:
    target, quality, algorithm = ps.BinaryTarget("target", True), ps.StandardQF(0.5), ps.Apriori()
else:
    target, quality = ps.NumericTarget("target"), ps.StandardQFNumeric(0.5)
    algorithm = ps.DFSNumeric()
constraints = [ps.MinSupportConstraint(20)]
start = time.perf_counter()
task = ps.SubgroupDiscoveryTask(frame, target, selectors, quality, 20, 3, constraints=constraints)
algorithm.execute(task)
print(time.perf_counter() - start)
