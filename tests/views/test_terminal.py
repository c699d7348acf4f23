"""The terminal and a page render the same sections, each as far as they are meant for it."""

from twinrun.views import markdown
from twinrun.views.document import Report
from twinrun.views.section import Section, TableColumn, Text, TextTable, sections_for
from twinrun.views.terminal import print_sections

COLUMNS = [
    TableColumn("name"),
    TableColumn("count"),
    TableColumn("note", optional=True),
    TableColumn("guest", only="page"),
]
ROWS = [["first", 1234, None, "lab"], ["second", 5, None, "lab"]]
SECTIONS = [
    Section([TextTable(COLUMNS, ROWS, terminal_rows=1)], title="Counts"),
    Section([TextTable(COLUMNS, [])], title="Nothing"),
    Section([Text("For all."), Text("Private.", only="terminal")], title="Remarks", titled_in_terminal=False),
    Section([Text("A detail.")], title="Details", only="page"),
]


def test_the_terminal_shows_its_part_of_the_sections_and_counts_the_rows_left_out(capsys):
    print_sections(SECTIONS)
    assert capsys.readouterr().out.splitlines() == [
        "Counts:",
        "name   count",
        "first  1,234",
        "... and 1 more, which --json lists.",
        "",
        "For all.",
        "Private.",
    ]


def test_a_page_shows_its_part_of_the_same_sections():
    report = Report("t", "", "varies", 1, "r", (), "", (), "", sections_for("page", SECTIONS), "")
    assert markdown.render(report).strip().split("\n\n")[2:] == [
        "### Counts",
        "| name | count | guest |\n| --- | --- | --- |\n| first | 1,234 | lab |\n| second | 5 | lab |",
        "### Remarks",
        "For all.",
        "### Details",
        "A detail.",
    ]


def test_a_programs_text_cannot_steer_the_terminal(capsys):
    hostile = "\x1b[2J[bold]x"
    print_sections([Section([Text(hostile), TextTable([TableColumn(hostile)], [[hostile]])], title=hostile)])
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert printed.count("\\x1b[2J[bold]x") == 4
