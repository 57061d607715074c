"""Documents made from a fit: a report for the statistician, and a briefing for the official."""

from bayescrime.reports.brief import briefing
from bayescrime.reports.diagnostics import diagnostic_report

__all__ = ["briefing", "diagnostic_report"]
