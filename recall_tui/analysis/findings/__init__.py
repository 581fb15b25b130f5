"""Where a session's context went, and what to do about it. docs/findings.md describes each kind."""

from __future__ import annotations

from recall_tui.analysis.findings.cache import cache_breaks
from recall_tui.analysis.findings.finding import Detected, Finding
from recall_tui.analysis.findings.ledger import Ledger
from recall_tui.analysis.findings.prefix import diff_of
from recall_tui.analysis.findings.results import large_results, repeated_failures, repeated_results
from recall_tui.analysis.inspection import Snapshot
from recall_tui.session.core import Core

__all__ = ["Finding", "detect", "find"]

DETECTORS = (large_results, repeated_results, repeated_failures, cache_breaks)


def find(core: Core, snapshot: Snapshot) -> list[Finding]:
    """List a session's findings: the dearest first, then those with no price by their tokens."""
    found = detect(Ledger(snapshot, core.catalog))
    return [each.plain(diff_of(each.change, core.store.turns.text) if each.change else "") for each in found]


def detect(ledger: Ledger) -> list[Detected]:
    found = [finding for detector in DETECTORS for finding in detector(ledger)]
    # A needless copy of a large result is one finding, not two.
    copies = {finding.turn for finding in found if finding.kind in ("reread", "refetched")}
    found = [finding for finding in found if finding.kind != "large_result" or finding.turn not in copies]
    return sorted(found, key=lambda finding: (-(finding.cost or 0), -finding.tokens, finding.turn))
