"""JUnit XML: a test case for the verdict, and one for each prediction."""

from xml.etree import ElementTree

from twinrun.views.document import Report
from twinrun.wording import plain

_OF_VERDICT = {0: None, 1: "failure", 3: "error"}
_OF_PREDICTION = {"held": None, "falsified": "failure", "untested": "skipped"}


def render(report: Report) -> str:
    cases = [("verdict", _OF_VERDICT[report.verdict_status], f"{report.verdict}: {report.reason}")]
    cases += [("evidence", "error", report.warning)] * bool(report.warning)
    cases += [
        (f"prediction: {each.name}", _OF_PREDICTION[each.status], f"{each.claim}: {each.detail}")
        for each in report.predictions
    ]
    problems = [problem for _, problem, _ in cases]
    counts = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    totals = {"tests": str(len(cases))} | {key: str(problems.count(tag)) for key, tag in counts.items()}
    root = ElementTree.Element("testsuites", {"name": "twinrun-report"} | totals)
    suite = ElementTree.SubElement(root, "testsuite", {"name": plain(report.title)} | totals)
    for name, problem, message in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=plain(report.title), name=plain(name))
        attributes = {"message": plain(message)} if problem else {}
        ElementTree.SubElement(case, problem or "system-out", attributes).text = plain(message)
    commands = [command for section in report.sections for _, command in section.commands]
    said = [*report.limits, report.next_step, *commands, report.footer]
    ElementTree.SubElement(suite, "system-out").text = plain("\n".join(said))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
