import os
from pathlib import Path

import pytest

# Two processes run the tests. A thread that spins as it waits would hold up the other one's.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def pytest_addoption(parser):
    parser.addoption(
        "--data", type=Path, help="a directory of the public data sets in docs/performance.md"
    )


@pytest.fixture
def data_directory(request):
    return request.config.getoption("--data") or pytest.skip("needs --data DIRECTORY")
