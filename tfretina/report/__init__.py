"""The offline HTML report of a cohort."""

from tfretina.report.page import REPORT_NAME, write_report

__all__ = ["REPORT_NAME", "write_report"]
