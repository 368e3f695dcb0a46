"""A whole cohort, from folders of photos to an output folder."""

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import cv2

from tfretina import __version__
from tfretina.analysis.segmenter import Segmenter
from tfretina.cohort import plan
from tfretina.cohort.folder import DESCRIPTIONS, TABLE_NAME, OutputFolder
from tfretina.cohort.inputs import find_photos
from tfretina.cohort.ledger import Record, open_ledger
from tfretina.cohort.moves import location_of
from tfretina.cohort.photo import process
from tfretina.cohort.results import Results, row_of
from tfretina.cohort.settings import Settings
from tfretina.errors import UsageError
from tfretina.report import REPORT_NAME

PathLike = str | os.PathLike[str]

DEFAULT_MAX_JOBS = 16
"""Each holds many bytes for every pixel of its photo. Further cores share the work on each photo."""


@dataclass(frozen=True)
class CohortProgress:
    done: int
    total: int
    """Photos that earlier runs finished count in neither."""
    row: dict[str, Any] | None
    """Of the photo just done; None at the start."""


@dataclass(frozen=True)
class CohortResult:
    table: Path
    """results.csv, or a file beside it if that could not be replaced."""
    report: Path | None
    ok: int
    failed: int
    flagged: int
    """Among the `ok`, those with warnings."""
    ungradable: int
    """Among the `ok`, those whose `gradable` is false."""
    reused: int
    """Among the `ok`, those that an earlier run finished."""
    other_rows: int
    """Rows of the table for photos that only earlier runs were given."""
    passed_over: int
    """Files that are not photos."""
    set_aside_in: Path | None
    """Where outdated results went, if there were any."""
    set_aside: int
    """Rows that went there because another model or other settings made them."""
    from_other_versions: int
    """Rows of the table that another version of tfretina made."""


def predict_cohort(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    settings: Settings = Settings(),  # noqa: B008 - frozen
    *,
    model: str | Path | None = None,
    jobs: int | None = None,
    on_progress: Callable[[CohortProgress], object] = lambda progress: None,
) -> CohortResult:
    """Segment every photo in the files and folders, as `tfretina predict` does. A bad photo only fails its row.

    >>> predict_cohort("photos", "out", Settings(measure=True)).table

    Args:
        model: a run folder, a `.tflite` or a bundled model's name.
        jobs: the number of photos in work at once.
    """
    if jobs is not None and jobs < 1:
        raise UsageError(f"The number of jobs must be 1 or more, not {jobs}.")
    paths = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))
    folder = OutputFolder(Path(out))
    photos, passed_over = find_photos(paths, folder.path)
    cores = cv2.getNumberOfCPUs()  # which heeds affinity and container limits
    jobs = max(1, min(jobs or min(cores, DEFAULT_MAX_JOBS), len(photos)))
    segmenter = Segmenter.load(model, threads=max(1, cores // jobs), flips=settings.flips, screen=settings.screen)

    folder.create()
    with open_ledger(folder.path) as ledger:
        folder.remove_partial_files()
        # A page from before is kept up to date, and needs a picture of each new photo.
        settings = replace(settings, report=settings.report or (folder.path / REPORT_NAME).exists())
        current = plan.made_with(segmenter, settings)
        set_aside = plan.set_aside_other_settings(ledger, folder, current)
        tally: Counter[str] = Counter()
        waiting = []
        for photo, record in plan.enrol(photos, paths, ledger, folder, current):
            if plan.is_done(record, settings):
                tally.update(_outcomes(record))
            else:
                waiting.append(photo)
        ledger.commit()
        if folder.set_aside_in:
            for name in (TABLE_NAME, REPORT_NAME, *DESCRIPTIONS):
                folder.set_aside(name)
            if settings.report:  # or a run that is killed would forget the page
                Results(ledger, folder, segmenter, settings).write_report()

        on_progress(CohortProgress(0, len(waiting), None))
        tasks = ((photo, ledger[location_of(photo)]) for photo in waiting)
        with closing(_process_all(tasks, segmenter, settings, folder.path, jobs)) as records:
            for done, record in enumerate(records, 1):
                if record.is_ok or not ledger[record.photo].is_ok:  # failing to add to results does not undo them
                    ledger.save(record)
                    ledger.commit()
                tally.update(_outcomes(record))
                on_progress(CohortProgress(done, len(waiting), row_of(record)))

        results = Results(ledger, folder, segmenter, settings)
        table, versions = results.write_table(), results.versions
        report = results.write_report() if settings.report else None
    return CohortResult(
        table=table,
        report=report,
        ok=tally["ok"],
        failed=tally["failed"],
        flagged=tally["flagged"],
        ungradable=tally["ungradable"],
        reused=len(photos) - len(waiting),
        other_rows=versions.total() - len(photos),
        passed_over=passed_over,
        set_aside_in=folder.set_aside_in,
        set_aside=set_aside,
        from_other_versions=versions.total() - versions[__version__],
    )


def _outcomes(record: Record) -> list[str]:
    row = record.row
    found = {row["status"]: True, "flagged": row.get("warnings"), "ungradable": row.get("gradable") == "false"}
    return [outcome for outcome, applies in found.items() if applies]


def _process_all(
    tasks: Iterator[tuple[str, Record]], segmenter: Segmenter, settings: Settings, out: Path, jobs: int
) -> Generator[Record]:
    """Yield records as they finish. Decoders, the network and encoders all release the GIL, so threads overlap."""
    with ThreadPoolExecutor(jobs) as workers:
        started = (workers.submit(process, photo, record, segmenter, settings, out) for photo, record in tasks)
        running: set[Future[Record]] = set()
        while running := running | set(islice(started, jobs + 1 - len(running))):
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in finished)
