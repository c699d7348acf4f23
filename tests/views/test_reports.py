import json
import shlex
import shutil
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import twinrun
from support import browser
from twinrun.captures.store import Store
from twinrun.predictions.rules import Tested
from twinrun.runner.digests import digest
from twinrun.views import junit, markdown
from twinrun.views.document import Report
from twinrun.views.report import report
from twinrun.views.section import Section, ShellCommand, TableColumn, Text, TextTable
from twinrun.wording import plain

FORMATS = ("html", "markdown", "junit")
LOOK = """{
    text: page.body.innerText,
    bars: [...page.querySelectorAll('svg g')].map(bar => [
        bar.querySelector('text').firstChild.data,
        ...[...bar.querySelectorAll('rect:not(.track)')].map(part => part.getBoundingClientRect().width)]),
    pictures: [...page.images].map(picture => picture.naturalWidth),
    foreign: page.querySelectorAll('script, iframe, a, marquee').length,
    fetched: view.performance.getEntriesByType('resource').length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    background: view.getComputedStyle(page.body).backgroundColor,
}"""
HOSTILE = "<marquee>*x*|`y`</marquee>]]>&amp;[a](b)"
NOISY = f"""
int main(void) {{
    unsigned word;
    getentropy(&word, 4);
    printf("{HOSTILE}\\033%u\\n", word);
    fputs("a-private-word", stderr);
    return getenv("FAIL") != 0;
}}
"""


def test_a_checks_page_shows_all_that_it_found(checked, lab):
    page = lab.folder / lab.cli("report").stdout.strip()
    seen = browser.evaluate(page, LOOK)
    pinned = checked.reference
    for text in (
        "reproducible-when-pinned, with 1 prediction falsified",
        checked.judgement.reason,
        *checked.notes,
        "If the pins did nothing, luck would give such agreement",
        "/Sim/Player[512]/ResRoll",
        next(iter(pinned.outputs.values()))["sha256"][:12],
        f"{next(twinrun.events(lab.folder / pinned.folder, ['RunAI'])).fields['seed']:#010x}",
        "Balanced",
        "TryResearchCandidate",
        "twinrun check probe.yaml --runs 3",
    ):
        assert text in seen["text"]
    blocks = {label: len(widths) for label, *widths in seen["bars"]}
    assert blocks["pin"] == sum(
        each.arm == "pin" and each.manifest["role"] == "main" for each in checked.captures
    )
    assert sum(blocks.values()) == len(checked.captures)
    assert (seen["fetched"], seen["overflow"]) == (0, 0)
    assert str(lab.folder.parent) not in page.read_text()

    phone = browser.evaluate(page, LOOK, width=340, dark=True)
    assert phone["overflow"] == 0
    assert phone["background"] != seen["background"]


def test_the_reports_command_gives_the_reference_again(checked, lab):
    command = next(line for line in report(format="markdown").text.splitlines() if "--pin-from" in line)
    assert lab.json(*shlex.split(command)[1:])["reproduced"] is True


def test_a_sweeps_page_charts_its_outcomes_against_the_declared_set(lab):
    source = """
    __attribute__((noinline)) unsigned seeded(unsigned seed) { __asm__ volatile("" : "+r"(seed)); return seed; }
    int main(void) { unsigned (*volatile call)(unsigned) = seeded; puts(call(getpid()) % 2 ? "odd" : "even"); }
    """
    text = """
    hooks: {seeded: {at: seeded, fields: {seed: arg0}, pin: seed}}
    sweep: {outcome: {parity: {text: stdout}}, declared: [odd, neither]}
    """
    swept = lab.json("sweep", lab.probe(text, source), "--seeds", 9, status=1)
    seen = browser.evaluate(report().write(), LOOK)
    first, second = swept["outcomes"]
    bars = {label: sum(widths) for label, *widths in seen["bars"]}
    assert bars[second["label"]] / bars[first["label"]] == pytest.approx(
        second["count"] / first["count"], 0.01
    )
    assert bars["neither"] == 0
    for text in (
        "outside it: even",
        f"{first['seed']:#010x}",
        "twinrun sweep probe.yaml --seeds 9",
        *swept["notes"],
    ):
        assert text in seen["text"]


def test_a_hunts_report_names_the_input_and_its_caller(lab):
    (found,) = lab.json("hunt", lab.probe("", NOISY), "--runs", 3)["inputs"]
    text = report(format="markdown").text
    assert text.startswith("## Hunt of probe.yaml: reproducible-when-pinned")
    assert f"| `getentropy` | `{found['caller']} in {found['caller_function']}` |" in text
    assert "### The runs side by side" in text
    assert len(list(lab.captures.glob("*.json"))) == 1


def test_junit_has_a_case_for_the_verdict_and_for_each_prediction(checked, lab):
    lab.cli("report", "-o", "out/junit.xml")
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert [case[0].tag for case in suite.iter("testcase")] == [*["system-out"] * 3, "failure", "skipped"]
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["5", "1", "0", "1"]


def test_what_a_program_printed_stays_text_on_the_page(lab):
    twinrun.check(lab.probe(f"description: '{HOSTILE}'", NOISY), runs=2)
    seen = browser.evaluate(report().write(), LOOK, width=340)
    assert seen["text"].count(HOSTILE) == 3
    assert (seen["foreign"], seen["overflow"]) == (0, 0)
    assert ElementTree.fromstring(report(format="junit").text).find(".//failure").text.startswith("varies")


@given(
    st.lists(st.sampled_from([*"\\`*_[]()<>|~&#!-+=.:1a \n\x1b\ud800\uffff", "&lt;", "1.", "```"])).map(
        "".join
    )
)
def test_any_text_stays_text_in_markdown_and_junit(text):
    rows = TextTable([TableColumn("a"), TableColumn("b", "code")], [(text, text), ("x", "x")])
    section = Section([Text(text), rows], title=f"a {text}", commands=[ShellCommand("c", text)])
    tested = (Tested(text, text, "falsified", text),)
    document = Report("t", text, "varies", 1, "r", (f"{text}", "l"), "n", tested, "", (section,), "f")
    assert ElementTree.fromstring(junit.render(document)).findall(".//testcase")[1].get("name") == (
        f"prediction: {plain(text)}"
    )
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown.render(document))
    kinds = [token.tag for token in tokens if token.nesting >= 0 and token.tag not in ("", "p")]
    assert " ".join(kinds) == "h2 ul li li h3 table thead tr th th tbody tr td td tr td td code"
    cells = [tokens[at + 1].children for at, token in enumerate(tokens) if token.type == "td_open"]
    assert "".join(child.content for child in cells[0]) == " ".join(plain(text).split())
    assert [each.content for each in cells[1] if each.type == "code_inline"] == list(
        filter(None, plain(text).split("\n"))
    )
    inline = [child.type for token in tokens for child in token.children or ()]
    assert set(inline) <= {"text", "code_inline", "strong_open", "strong_close"}
    assert inline.count("strong_open") == 1


def test_nothing_private_reaches_a_report(lab):
    probe = lab.probe("vars: {key: '', size: ''}\nenv: {FAIL: 'is-${key}'}", NOISY)
    said = lab.cli("check", probe, "--set", "key=a-secret", "--set", "size=big", status=3).stdout
    assert "a-private-word" in said
    for format in FORMATS:
        text = report(format=format).text
        assert "--set key=WITHHELD --set size=big" in text
        assert "a-private-word" not in text
        assert "a-secret" not in text
    assert ElementTree.fromstring(report(format="junit").text).find("testsuite").get("errors") == "1"


def test_screenshots_are_embedded_in_the_page(checked, lab):
    folder = lab.folder / checked.reference.folder
    shot = folder / "screenshots" / "menu.png"
    shot.parent.mkdir()
    browser.chromium(f"--screenshot={shot}", "--window-size=640,480", "about:blank")
    capture = twinrun.open_capture(folder)
    record = capture.run
    record.files["screenshots/menu.png"] = digest(shot)
    (folder / "INCOMPLETE").touch()
    Store().seal(folder, capture.request, record).folder.rename(folder)
    page = report().write("alone/page.html")
    shutil.rmtree(lab.captures)
    assert browser.evaluate(page, LOOK)["pictures"] == [640]


def test_a_report_says_when_its_evidence_is_gone_or_changed(checked, lab):
    first, second = (lab.folder / each.folder for each in checked.captures[:2])
    shutil.rmtree(first)
    next(second.glob("outputs/*/*")).write_bytes(b"changed")
    for format in FORMATS:
        assert "2 can no longer be shown" in report(format=format).text
    assert 'errors="1"' in report(format="junit").text


def test_a_report_never_replaces_the_users_own_file(checked, lab):
    lab.write("findings.md", "mine")
    assert "may hold your own work" in lab.cli("report", "-o", "findings.md", status=2).stderr
    assert (lab.folder / "findings.md").read_text() == "mine"
    assert lab.cli("report", "--format", "markdown", "-o", "-").stdout.startswith("## Check of probe.yaml")
    for format in ("html", "junit", "html"):
        assert report(format=format).write("again").read_text("utf-8") == report(format=format).text


@pytest.mark.parametrize(
    "change", [{"about": None}, {"captures": 1}, {"verdict": "fine"}, {"format": 99}, "cut"]
)
def test_a_damaged_finding_is_refused(checked, lab, change):
    text = checked.finding.read_text()
    checked.finding.write_text(text[:200] if change == "cut" else json.dumps(json.loads(text) | change))
    with pytest.raises(twinrun.UsageError, match=checked.finding.name):
        report()


def test_an_empty_store_says_what_to_run(lab):
    assert "Run `twinrun check`" in lab.cli("report", status=2).stderr


def test_a_capture_leads_to_its_own_finding(checked, lab):
    probe = lab.probe("", NOISY)
    later = twinrun.check(probe, runs=2)
    assert report().finding == later.finding
    assert report(checked.reference.folder).finding.name == checked.finding.name
    with pytest.raises(twinrun.UsageError, match="belongs to no stored"):
        report(twinrun.run(probe).capture.folder)
