"""Writing the report once the vectors are safe, and saying so."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from canonode.cli.lines import remark, result
from canonode.cli.outputs import Outputs
from canonode.cli.progress import stage

if TYPE_CHECKING:
    from canonode.report.subject import Subject


def report_aloud(subject: Subject, outputs: Outputs) -> None:
    assert outputs.report is not None
    start = time.perf_counter()
    try:
        with stage("Making the report"):
            from canonode.report.page import write_page

            headline = write_page(outputs.report, subject)
    except BaseException:
        if outputs.keeps_vectors:
            remark(f"Note: only the report is missing. The vectors in {outputs.vectors} are complete.")
        raise
    result(f"Verdict: {headline}")
    result(f"Made the report in {time.perf_counter() - start:.1f} s. Wrote it to {outputs.report}")
