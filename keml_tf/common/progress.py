"""The package's logger and progress bars."""

import logging
import sys
from typing import Any

import tqdm

log = logging.getLogger("keml_tf")


class _LoggedProgressBar(tqdm.tqdm):
    """Logs its state periodically, for output that is not a terminal."""

    def display(self, msg: Any = None, pos: Any = None) -> bool:
        if msg is None:
            log.info("%s", self)
        return False


def create_progress_bar(name: str, total: int | None, unit: str, initial: int = 0) -> tqdm.tqdm:
    """Returns a progress bar that starts at `initial`, shown only if `log` has level INFO."""
    options: dict[str, Any] = {
        "desc": name,
        "total": total,
        "initial": initial,
        "unit": f" {unit}",
        "disable": not log.isEnabledFor(logging.INFO),
        "smoothing": 0.1,
        "leave": False,
    }
    if sys.stderr.isatty():
        return tqdm.tqdm(**options, delay=1)
    return _LoggedProgressBar(
        **options, bar_format="{l_bar}{r_bar}", delay=30, mininterval=30, miniters=1
    )
