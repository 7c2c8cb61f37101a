"""Progress bars on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

DELAY_SECONDS = 2


def track_progress(items: Iterable[Any] | None = None, *, description: str, total: int | None = None) -> tqdm:
    """Return a progress bar that appears after `DELAY_SECONDS`. Without a terminal it refreshes every 15 seconds."""
    refresh_options = {"mininterval": 0.2} if sys.stderr.isatty() else {"mininterval": 15, "position": 0}
    return tqdm(
        items, desc=description, total=total, delay=DELAY_SECONDS, leave=False, maxinterval=60, **refresh_options
    )
