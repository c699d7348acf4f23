"""Renders a report as JUnit XML: a test case for the verdict, one for each prediction, and any of the question's own."""

from collections import Counter
from xml.etree import ElementTree

from twinrun.views.document import CaseProblem, Report, ReportCase
from twinrun.wording import plain

_VERDICT_PROBLEMS: dict[int, CaseProblem | None] = {0: None, 1: "failure", 3: "error"}
_PREDICTION_PROBLEMS: dict[str, CaseProblem | None] = {
    "held": None,
    "falsified": "failure",
    "untested": "skipped",
}


def render(report: Report) -> str:
    cases = _cases(report)
    problems = Counter(case.problem for case in cases)
    totals = {
        "tests": str(len(cases)),
        "failures": str(problems["failure"]),
        "errors": str(problems["error"]),
        "skipped": str(problems["skipped"]),
    }
    title = plain(report.title)
    root = ElementTree.Element("testsuites", {"name": "twinrun-report"} | totals)
    suite = ElementTree.SubElement(root, "testsuite", {"name": title} | totals)
    for case in cases:
        element = ElementTree.SubElement(suite, "testcase", classname=title, name=plain(case.name))
        message = plain(case.message)
        if case.problem:
            ElementTree.SubElement(element, case.problem, message=message).text = message
        else:
            ElementTree.SubElement(element, "system-out").text = message
    commands = [command.line for section in report.sections for command in section.commands]
    lines = [*report.limits, report.next_step, *commands, report.footer]
    ElementTree.SubElement(suite, "system-out").text = plain("\n".join(lines))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _cases(report: Report) -> list[ReportCase]:
    cases = [
        ReportCase("verdict", _VERDICT_PROBLEMS[report.verdict_status], f"{report.verdict}: {report.reason}")
    ]
    if report.warning:
        cases.append(ReportCase("evidence", "error", report.warning))
    for tested in report.predictions:
        problem = _PREDICTION_PROBLEMS[tested.status]
        cases.append(ReportCase(f"prediction: {tested.name}", problem, f"{tested.claim}: {tested.detail}"))
    return [*cases, *report.cases]
