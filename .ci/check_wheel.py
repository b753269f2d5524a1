"""Check that the installed wheel runs the README's examples without compiling a kernel.

Run this with the Python of an environment that has the wheel and no extras.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

README = Path(__file__).parents[1] / "README.md"


def check_wheel(directory: Path) -> None:
    """Run the examples in `directory`, outside the checkout, with an empty kernel cache."""
    blocks = re.findall(r"^```python\n(.*?)^```", README.read_text("utf-8"), re.M | re.S)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "cache"), "PYTHONUTF8": "1"}
    for arguments in (
        ["-c", "\n".join(blocks)],
        ["-m", "apriori_numba", "rules", "--example", "iris", "--top", "3"],
        ["-m", "apriori_numba", "compile"],  # This would compile any kernel that the wheel lacks.
    ):
        subprocess.run([sys.executable, *arguments], cwd=directory, env=environment, check=True)
    if compiled := [path.name for path in directory.rglob("*.bin")]:
        sys.exit(f"The wheel lacks these kernels: {compiled}")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        check_wheel(Path(name))
