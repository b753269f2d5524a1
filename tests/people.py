"""A generated table of records with known subgroups."""

import numpy as np
import pandas as pd


def make_people(row_count=1200, seed=0):
    """People from 30 to 49 work longer, and managers among them more often earn above 50K."""
    random = np.random.default_rng(seed)
    age = random.integers(20, 60, row_count)
    job = random.choice(["clerk", "manager", "nurse"], row_count)
    is_middle_aged = (age >= 30) & (age < 50)
    is_high = random.random(row_count) < 0.1 + 0.7 * (is_middle_aged & (job == "manager"))
    return pd.DataFrame(
        {
            "age": age,
            "job": job,
            "is_member": random.random(row_count) < 0.2 + 0.5 * (job == "nurse"),
            "hours": random.normal(35 + 10 * is_middle_aged, 4).round(),
            "income": np.where(is_high, ">50K", "<=50K"),
        }
    )
