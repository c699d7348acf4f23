"""Every example in the manual runs as written, or says why it cannot."""

import pytest

from support.examples import PAGES, ROOT, examples

WITH_EXAMPLES = [page for page in PAGES if "```" in page.read_text("utf-8")]


@pytest.mark.timeout(900)  # Some pages take a hundred runs, which are slow on a busy machine.
@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_examples_run(page, reader):
    reader.follow(page.read_text("utf-8"))


def test_no_example_hides_in_an_indented_block():
    assert [page for page in PAGES if page not in WITH_EXAMPLES and examples(page.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```\ntrue\n```", "neither run nor marked"),
        ("<!-- not run -->\n```\ntrue\n```", "neither run nor marked"),
        ("<!-- not run: Windows -->\n\nText between.\n\n```\ntrue\n```", "neither run nor marked"),
        ("<!-- nut run: Windows -->\n```sh\ntrue\n```", "no mark"),
        ("```sh\nfalse\ntrue\n```", r"\$ false"),
        ("<!-- exit: 1 -->\n```sh\ntrue\n```", r"\$ true"),
        ("```console\n$ echo 1 run\n2 run\n```", "no line"),
        ("```console\n$ echo a; echo b\nb\na\n```", "no line"),
        ("```text\nreproducible\n```", "no command printed"),
        ("```python\nassert 1 == 2, 'untrue'\n```", "untrue"),
        ("```yaml\nhoks: {}\n```", "hoks"),
        ("```yaml\nhooks: {a: {at: rand, fields: {b: u32(}}}\n```", "example.yaml:1"),
        ("<!-- file: idle.yaml -->\n```yaml\nhoks: {}\n```", "no later example"),
        ("```sh\necho me@host\n```", "another machine"),
    ],
)
def test_a_wrong_or_unmarked_example_fails(page, complaint, reader):
    with pytest.raises(Exception, match=complaint):
        reader.follow(page)
