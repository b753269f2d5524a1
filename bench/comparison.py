"""The comparison of this checkout with its peers, or with another checkout."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from .report import CHECK, RATIO, Row, Table
from .worker import Competitor, Worker
from .workloads import Catalog, Workload

PEER_TIMEOUT = 90.0
"""The seconds allowed while no peer has finished."""
TIMEOUT_MARGIN = 0.3
"""A peer is stopped this many seconds after the time of the fastest so far."""
MAX_ROUNDS = 15
REPEAT_SECONDS = 0.5
"""A competitor repeats a workload until its runs add up to about this, or for `MAX_ROUNDS`."""
_CURRENT_MS, _BASELINE_MS = "This checkout ms", "Baseline ms"


@dataclass
class Context:
    """What every suite receives: the data, the options of the run, and the long-lived workers."""

    catalog: Catalog
    output_directory: Path | None
    """The directory of the results file, or None if the run is not recorded."""
    is_smoke_test: bool
    baseline: Worker | None
    """The worker of the other checkout, in a paired run."""
    ours: Worker = field(default_factory=Worker)

    def scale_size(self, size: int) -> int:
        """Return `size`, or a hundredth of it in a smoke test."""
        return size // 100 if self.is_smoke_test else size

    def compare(
        self,
        title: str,
        workloads: Iterable[Workload],
        ours: Competitor,
        peers: Sequence[Competitor] | Callable[[Workload], Sequence[Competitor]],
        *,
        profile: bool = False,
    ) -> Table:
        """Time `ours` on each workload against `peers`, or against the baseline in a paired run.

        `peers` run in their order, so the likely fastest should come first. `profile` adds our time
        on one thread, the serial share and the size of the result.
        """
        if self.baseline is not None:
            return Table(title, (self._compare_checkouts(each, ours) for each in workloads))
        get_peers = peers if callable(peers) else lambda _: peers
        rows = (self._compare_peers(each, ours, get_peers(each), profile) for each in workloads)
        return Table(title, rows)

    def _compare_checkouts(self, workload: Workload, competitor: Competitor) -> Row:
        workers = self.ours, self.baseline
        for worker in workers:
            worker.load(competitor, workload)
            worker.run(inspect=True)  # This may compile, so a second run always follows.
        for round_index in range(MAX_ROUNDS):
            for worker in workers[:: -1 if round_index % 2 else 1]:
                worker.run()
            if sum(sum(worker.times[1:]) for worker in workers) > 2 * REPEAT_SECONDS:
                break
        return {
            "Workload": workload.title,
            "Rows": _get_row_count(workers),
            _CURRENT_MS: _get_best_ms([self.ours]),
            _BASELINE_MS: _get_best_ms([self.baseline]),
            RATIO: _compute_ratio(self.ours, self.baseline),
            CHECK: _check_results(workers),
        }

    def _compare_peers(
        self, workload: Workload, ours: Competitor, peers: Sequence[Competitor], profile: bool
    ) -> Row:
        self.ours.load(ours, workload)
        self.ours.run()  # This may compile, which takes time and memory.
        self.ours.run(inspect=True, profile=profile)
        if self.ours.best_seconds < 1:
            self.ours.run()
        with ExitStack() as stack:
            workers = [stack.enter_context(closing(Worker())) for _ in peers]
            _run_peers(workers, peers, workload)
            for _ in range(MAX_ROUNDS):
                for worker in self.ours, *workers:
                    if len(worker.times) * worker.best_seconds < REPEAT_SECONDS:
                        worker.run()
        fastest = min(workers, key=lambda worker: worker.best_seconds)
        row = {"Workload": workload.title, "Rows": _get_row_count([self.ours, *workers])}
        row["Our ms"] = _get_best_ms([self.ours])
        for library in sorted({peer.library for peer in peers}):
            row[f"{library} ms"] = _get_best_ms(
                [worker for worker in workers if worker.competitor.library == library]
            )
        row["Fastest peer"] = fastest.competitor.name if fastest.times else None
        row[RATIO] = _compute_ratio(self.ours, fastest)
        if profile:
            row |= _profile_threads(self.ours) | {"Result MB": self.ours.inspection.result_mb}
        row |= {"Our MB": self.ours.inspection.peak_mb, "Peer MB": fastest.inspection.peak_mb}
        return row | {CHECK: _check_results([self.ours, *workers])}


def describe_regressions(rows: Iterable[Row]) -> str:
    """List the rows of a paired run that take 100 ms or more, and are over 20% slower."""
    lines = [
        f"\n- {row['Workload']}: {current:,.0f} ms against {baseline:,.0f} ms"
        for row in rows
        if isinstance(current := row[_CURRENT_MS], float)
        and isinstance(baseline := row[_BASELINE_MS], float)
        and current >= 100
        and current > 1.2 * baseline
    ]
    return f"Jobs of 100 ms or more that are over 20% slower:{''.join(lines) or ' none.'}"


def _run_peers(workers: Sequence[Worker], peers: Sequence[Competitor], workload: Workload) -> None:
    """Run each peer once, and close those that are too far behind the fastest to be repeated."""
    timeout = PEER_TIMEOUT
    for index, (worker, peer) in enumerate(zip(workers, peers, strict=True)):
        worker.load(peer, workload)
        timeout = min(timeout, worker.run(timeout, inspect=True) + TIMEOUT_MARGIN)
        for started in workers[: index + 1]:
            if started.best_seconds > min(timeout, REPEAT_SECONDS):
                started.close()


def _profile_threads(worker: Worker) -> Row:
    """Measure the time on one thread, and the time outside parallel loops as a share of it."""
    seconds = worker.run(thread_count=1)
    if seconds < 1 or seconds > 4 * worker.best_seconds:  # Cheap to repeat, or it has compiled.
        seconds = min(seconds, worker.run(thread_count=1))
    share = f"{worker.inspection.serial_seconds / seconds:.0%}" if seconds < math.inf else None
    return {"1 thread ms": seconds * 1e3, "Serial share": share}


def _get_best_ms(workers: Sequence[Worker]) -> float | str:
    seconds = min(worker.best_seconds for worker in workers)
    return seconds * 1e3 if seconds < math.inf else workers[-1].failure


def _get_row_count(workers: Sequence[Worker]) -> int | None:
    checksums = (worker.inspection.checksum for worker in workers)
    return next((checksum[0] for checksum in checksums if checksum), None)


def _compute_ratio(ours: Worker, other: Worker) -> float | None:
    """Divide the time of `other` by ours: 0 if only `other` finished, and None if it did not."""
    return other.best_seconds / ours.best_seconds if other.times else None


def _check_results(workers: Sequence[Worker]) -> str:
    """Return "ok" if the first worker has not failed and all checksums agree, or else the fault."""
    if workers[0].failure:
        return f"failed: {workers[0].failure}"
    checksums = [each.inspection.checksum for each in workers if each.inspection.checksum]
    return "ok" if len(set(checksums)) <= 1 else f"results differ: {checksums}"
