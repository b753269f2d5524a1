"""A progress bar that is drawn by a background thread.

The caller only stores its latest count. The thread can draw in the middle of a pass, because
kernels, NumPy and the wait for Dask all release the GIL.
"""

import os
import threading
from contextvars import copy_context
from functools import cache
from importlib import import_module
from time import monotonic, sleep

lazy from tqdm.std import TqdmDefaultWriteLock, tqdm

from ..console import is_interactive, is_notebook

DELAY_SECONDS = 1.0
"""The time after which a bar appears by default."""
REFRESH_SECONDS = 0.2
"""The interval between two frames."""
_ANIMATION = "===" + " " * 9


class Progress:
    """A context manager that displays a running count of `unit`.

    If `enabled` is True, the bar appears at once and stays afterwards. If it is None, the bar
    appears only in a terminal or notebook, after `DELAY_SECONDS`, and is then removed.
    """

    def __init__(self, enabled: bool | None, unit: str) -> None:
        self._unit, self._is_persistent = unit, bool(enabled)
        self._is_enabled = is_interactive() if enabled is None else enabled
        self._status, self._start_time, self._frame_count = (0, "starting"), monotonic(), 0
        self._bar: tqdm | _NotebookBar | None = None

    def __enter__(self) -> Progress:
        if self._is_enabled:
            self._context = copy_context()  # Jupyter keeps the current cell in a context variable.
            _refresher.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_enabled:
            _refresher.remove(self)
            if self._is_persistent:
                self._draw_frame()
            if self._bar is not None:
                self._bar.close()

    def update(self, count: int, stage: str) -> None:
        """Store the total `count` so far, and the name of the current `stage`."""
        self._status = count, stage

    def refresh(self) -> None:
        """Draw the next frame, unless the initial delay is still running."""
        if self._is_persistent or monotonic() - self._start_time >= DELAY_SECONDS:
            self._context.run(self._draw_frame)

    def _draw_frame(self) -> None:
        (count, stage), shift = self._status, -self._frame_count % len(_ANIMATION)
        minutes, seconds = divmod(int(monotonic() - self._start_time), 60)
        frame = _ANIMATION[shift:] + _ANIMATION[:shift]
        line = f"[{frame}] {minutes}:{seconds:02} {stage}: {count:,} {self._unit}"
        self._frame_count += 1
        if self._bar is None and is_notebook():
            self._bar = _NotebookBar(line, self._is_persistent)
        elif self._bar is None:
            self._bar = _make_bar_class()(desc=line, bar_format="{desc}", leave=self._is_persistent)
        else:
            self._bar.set_description_str(line)


class _NotebookBar:
    """An updatable output with tqdm's interface. Standard error would leave an empty red block."""

    def __init__(self, line: str, is_persistent: bool) -> None:
        display = import_module("IPython.display").display
        self._output = display({"text/plain": line}, raw=True, display_id=True)
        self._is_persistent = is_persistent

    def set_description_str(self, line: str) -> None:
        self._output.update({"text/plain": line}, raw=True)

    def close(self) -> None:
        if not self._is_persistent:
            self._output.update({"text/html": "", "text/plain": ""}, raw=True)


@cache
def _make_bar_class() -> type[tqdm]:
    """Subclass tqdm's text bar, which needs no widgets and coexists with the application's bars.

    The default lock would fix multiprocessing's start method, and the monitor thread never exits.
    """
    bar_class: type[tqdm] = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar_class.set_lock(TqdmDefaultWriteLock.th_lock)
    return bar_class


class _Refresher:
    """The thread that refreshes all bars. It exits once idle, so short calls in a row share it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._bars = threading.Lock(), set[Progress]()
        self._thread: threading.Thread | None = None

    def add(self, bar: Progress) -> None:
        with self._lock:
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._run, name="progress", daemon=True)
                self._thread.start()
            self._bars.add(bar)

    def remove(self, bar: Progress) -> None:
        self._bars.discard(bar)
        with self._lock:  # Wait for a refresh in progress.
            pass

    def _run(self) -> None:
        while True:
            sleep(REFRESH_SECONDS)
            with self._lock:
                if not (bars := self._bars.copy()):
                    self._thread = None
                    return
                for bar in bars:
                    bar.refresh()


_refresher = _Refresher()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_refresher.reset)
