"""Run the benchmarks: `python -m bench [SECTION ...] [--data DIRECTORY]`. Requires Linux."""

import argparse
import os
import sys
import time
import traceback
from pathlib import Path

import apriori_numba as an

from .comparison import Context, describe_regressions
from .report import SectionReport
from .suites import (
    analysis,
    calls,
    cluster,
    comparisons,
    estimators,
    experiment,
    findings,
    recommendation,
    subgroups,
    system,
)
from .worker import Worker
from .workloads import Catalog

SUITES = {
    "mining": comparisons.run_mining,
    "large": comparisons.run_large,
    "held_out": comparisons.run_held_out,
    "kinds": comparisons.run_kinds,
    "rules": comparisons.run_rules,
    "best_rules": comparisons.run_best_rules,
    "experiment": experiment.run_experiment,
    "lookahead": experiment.run_lookahead,
    "tall": comparisons.run_tall,
    "long_itemsets": comparisons.run_long_itemsets,
    "lists": comparisons.run_lists,
    "pairs": comparisons.run_pairs,
    "mlxtend": comparisons.run_mlxtend,
    "top_k": calls.run_top_k,
    "selection": calls.run_selection,
    "calls": calls.run_calls,
    "reading": calls.run_reading,
    "analysis": analysis.run_analysis,
    "findings": findings.run_findings,
    "serving": analysis.run_serving,
    "recommendation": recommendation.run_recommendation,
    "subgroups": subgroups.run_subgroups,
    "estimators": estimators.run_estimators,
    "startup": system.run_startup,
    "threads": system.run_threads,
    "memory": system.run_memory,
    "limits": system.run_limits,
    "dask": cluster.run_dask,
}
"""The suite of each section, in the order of the results file."""
GROUPS = {
    "main": ["mining", "large", "held_out", "kinds", "rules", "best_rules", "experiment"],
    "all": list(SUITES),
}
PAIRED_SECTIONS = [name for name, run in SUITES.items() if run.__module__ == comparisons.__name__]
RESULTS_PATH = Path(__file__).with_name("results.md")


def parse_arguments() -> argparse.Namespace:
    sections = "\n".join(f"  {name:15}{run.__doc__}" for name, run in SUITES.items())
    parser = argparse.ArgumentParser(
        "python -m bench",
        description="A run with --data replaces its sections in bench/results.md, unless it has\n"
        "--only, --smoke or --against.",
        epilog=f"sections:\n{sections}\n  main           {', '.join(GROUPS['main'])}\n  all",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("sections", nargs="*", choices=[*SUITES, *GROUPS], metavar="SECTION", help="default: main")
    add("--data", type=Path, metavar="DIRECTORY", help="the public data sets")
    add("--against", type=Path, metavar="CHECKOUT", help="compare with it, instead of the peers")
    add("--only", default="", metavar="REGEX", help="only the workloads whose titles match")
    add("--smoke", action="store_true", help="one row of each table, on reduced generated data")
    add("--output", type=Path, metavar="FILE", help="record in this file, whatever the options")
    arguments = parser.parse_args()

    requested = arguments.sections or ["main"]
    names = list(dict.fromkeys(name for each in requested for name in GROUPS.get(each, [each])))
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"--data: {arguments.data} is not a directory")
    if arguments.against:
        if not (arguments.against / "apriori_numba" / "__init__.py").is_file():
            parser.error(f"--against: {arguments.against} has no apriori_numba package")
        if unsupported := set(requested) - {*PAIRED_SECTIONS, *GROUPS}:
            parser.error(f"--against does not support {', '.join(sorted(unsupported))}")
        names = [name for name in names if name in PAIRED_SECTIONS]
    elif arguments.data and not (arguments.only or arguments.smoke):
        arguments.output = arguments.output or RESULTS_PATH
    arguments.sections = names
    return arguments


def run_section(name: str, context: Context, output_path: Path | None) -> bool:
    """Print the section, record it in `output_path`, and return whether its checks passed."""
    report = SectionReport(name, SUITES[name].__doc__)
    for table in SUITES[name](context):
        report.add_table(table, row_limit=1 if context.is_smoke_test else None)
    report.add_summary()
    if context.baseline is not None:
        report.add_paragraph(describe_regressions(report.rows))
    if output_path is not None and report.rows:
        report.save(output_path, list(SUITES))
    return not report.has_failed_check


def main() -> None:
    arguments = parse_arguments()
    if arguments.data is None:
        print("Without --data, only synthetic data and Iris are used.", file=sys.stderr)
    # A killed worker leaves its semaphores to the resource tracker, which frees them and warns.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    if arguments.output == RESULTS_PATH:
        an.compile_kernels()  # Otherwise a timed run might have to compile one.
    context = Context(
        Catalog(arguments.data, arguments.only),
        output_directory=arguments.output and arguments.output.parent,
        is_smoke_test=arguments.smoke,
        baseline=arguments.against and Worker(arguments.against),
    )
    failed_sections = []
    for name in arguments.sections:
        start = time.monotonic()
        try:
            has_passed = run_section(name, context, arguments.output)
        except Exception:  # A run is long, so the remaining sections still run.
            traceback.print_exc()
            has_passed = False
        if not has_passed:
            failed_sections.append(name)
        print(f"\n[{name} took {time.monotonic() - start:.0f} s]", file=sys.stderr)
    if failed_sections:
        sys.exit(f"Failed sections: {', '.join(failed_sections)}")


if __name__ == "__main__":
    main()
