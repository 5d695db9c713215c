"""A pytest plugin that turns skips into failures, so that a missing dependency or program cannot pass unnoticed.

A test that does not apply to an operating system or CPU may still skip, with a reason that starts with `platform:`.
"""

import pytest


def fail_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not reason.startswith("platform:"):
            report.outcome, report.longrepr = "failed", f"Skips are not allowed with CI=true. Reason: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))
