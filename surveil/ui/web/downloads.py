"""Makes a digest or a report for a browser, one at a time, and keeps it for a while."""

import logging
import shutil
import tempfile
import threading
import time
import uuid
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response

from surveil.core.closing import Closing
from surveil.errors import SurveilError, UsageError
from surveil.outputs.blur import WATCH_IT, Blur
from surveil.outputs.digest import write_digest
from surveil.store.folder import create_private
from surveil.ui.web.report.page import write_report
from surveil.ui.web.site import Site, chosen_day, one_day, selected

KEPT_S, MOST_KEPT = 900.0, 20
MOST_WAITING = 4

log = logging.getLogger(__name__)


class Scratch(Closing):
    """Files that are made for one request. They hold people, so they soon go, and all go at the end."""

    def __init__(self) -> None:
        self._folder, self._closed = (
            tempfile.TemporaryDirectory(prefix="surveil-", ignore_cleanup_errors=True),
            threading.Event(),
        )
        self.path = Path(self._folder.name)
        threading.Thread(target=self._expire, name="scratch", daemon=True).start()

    def new(self, suffix: str, create: bool = True) -> Path:
        self._remove_old()
        path = self.path / f"{uuid.uuid4().hex}{suffix}"
        if create:
            create_private(path)
        return path

    def close(self) -> None:
        self._closed.set()
        self._folder.cleanup()

    def _expire(self) -> None:
        while not self._closed.wait(KEPT_S / 10):
            self._remove_old()

    def _remove_old(self) -> None:
        with suppress(OSError):
            files = sorted((path.stat().st_mtime, path) for path in self.path.glob("*.*"))
            for number, (changed, path) in enumerate(reversed(files)):
                if number >= MOST_KEPT or time.time() - changed > KEPT_S:
                    path.unlink()


@dataclass
class Job:
    doing: str = "Waiting for another download"
    share: float = 0.0
    file: str | None = None
    problem: str | None = None
    note: str = ""
    cancelled: bool = False


class Downloads(Closing):
    def __init__(self, site: Site, scratch: Scratch) -> None:
        self._site, self._scratch, self._thread = site, scratch, ThreadPoolExecutor(1, "download")
        self._jobs: dict[str, Job] = {}

    def close(self) -> None:
        for job in self._jobs.values():
            job.cancelled = True
        self._thread.shutdown(cancel_futures=True)

    def begin(self, request: Request, asked: dict[str, Any]) -> Response:
        if asked.get("kind") not in ("digest", "report"):
            raise UsageError("Choose a digest or a report.")
        if sum(not (job.file or job.problem or job.cancelled) for job in self._jobs.values()) >= MOST_WAITING:
            raise UsageError("Several downloads are being made already. Try again when they are done.")
        self._jobs = dict(list(self._jobs.items())[-MOST_KEPT:]) | {(name := uuid.uuid4().hex): Job()}
        self._thread.submit(self._run, self._jobs[name], dict(request.query_params), asked)
        return JSONResponse({"job": f"jobs/{name}"})

    def state(self, request: Request) -> Response:
        if not (job := self._jobs.get(request.path_params["name"])):
            raise HTTPException(404)
        job.cancelled |= request.method == "DELETE"
        return JSONResponse(asdict(job))

    def file(self, request: Request) -> Response:
        if not (
            path := next(
                (each for each in self._scratch.path.glob("*.*") if each.name == request.path_params["name"]),
                None,
            )
        ):
            raise HTTPException(404, "This download has expired. Make it again.")
        return FileResponse(path)

    def _run(self, job: Job, query: dict[str, str], asked: dict[str, Any]) -> None:
        def progress(doing: str, share: float) -> None:
            job.doing, job.share = doing, min(share, 1)
            if job.cancelled:
                raise CancelledError

        try:
            progress("Starting", 0)
            with (
                self._site.catalogue() as catalogue,
                selected(
                    catalogue, query, one_day(chosen_day(catalogue, query)), progress, cut=True
                ) as selection,
                Blur((), workers=1) if asked.get("blur") else nullcontext() as blur,
                tempfile.TemporaryDirectory(dir=self._scratch.path) as folder,
            ):
                if asked["kind"] == "digest":
                    write_digest(
                        selection,
                        made := Path(folder, "digest.mp4"),
                        bool(asked.get("boxes")),
                        blur,
                        progress,
                    )
                else:
                    write_report(selection, Path(folder, "report"), blur)
                    made = Path(shutil.make_archive(f"{folder}/report", "zip", folder, "report"))
                kept = made.replace(self._scratch.new(made.suffix, create=False))
            job.note, job.file = WATCH_IT * bool(blur), f"downloads/{kept.name}"
        except CancelledError:
            job.problem = "It was cancelled."
        except (SurveilError, OSError) as error:
            job.problem = getattr(error, "strerror", None) or str(error)
        except Exception:
            log.exception("A download failed.")
            job.problem = "It failed. The terminal that runs surveil has the details."
