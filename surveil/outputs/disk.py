"""Says when the disk is too low for clips and snapshots, so that there is still room for the counts."""

import shutil
import time
from pathlib import Path

CHECK_EVERY_S = 0.5
RECOVERY = 1.1  # Clips start again only with this much more than the limit, or they would flicker.


class DiskGuard:
    def __init__(self, folder: Path, min_free_mb: float) -> None:
        self._folder, self.min_free_mb = folder, min_free_mb
        self._low = False
        self._due = 0.0

    def is_low(self) -> bool:
        if (now := time.monotonic()) >= self._due:
            self._due = now + CHECK_EVERY_S
            try:
                free_mb = shutil.disk_usage(self._folder).free / 1e6
            except OSError:  # The folder has gone, which the index tells.
                return self._low
            self._low = free_mb < self.min_free_mb * (RECOVERY if self._low else 1)
        return self._low

    @property
    def warning(self) -> str:
        return f"Disk low (under {self.min_free_mb:.0f} MB free): clips are paused. Counting goes on."
