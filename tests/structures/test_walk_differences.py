"""Walks that differ in ways that are easy to take for equal."""

import pytest

import twinrun

SOURCE = r"""
    #include <pthread.h>
    typedef struct { char buffer[16]; size_t length, capacity; } String;
    void look(int who, String *text) {}
    void *work(void *argument) {
        String text = {"", strlen(argument) - 1, 15};
        strcpy(text.buffer, (char *)argument + 1);
        look(*(char *)argument, &text);
        return 0;
    }
    int main(int argc, char **argv) {
        pthread_t thread;
        for (int i = 1; i < argc; i++) {
            for (char *at = argv[i]; *at; at++) *at = *at == '#' ? 0x81 : *at == '/' ? '\\' : *at;
            pthread_create(&thread, 0, work, argv[i]), pthread_join(thread, 0);
        }
        puts("done");
    }
"""
PROBE = """
    command: [./program, {words}]
    inputs: [program]
    hooks:
      look:
        at: look
        fields:
          who: arg0
          item:
            walk: {{start: arg1, compiler: 2012, words: 8, members: {{{member}: {{at: 0, container: string}}}}}}
"""


@pytest.fixture
def paths(lab):
    lab.probe("", SOURCE)

    def compare(*sides, member="text"):
        probes = (lab.write("probe.yaml", PROBE.format(words=words, member=member)) for words in sides)
        result = twinrun.diff(*(twinrun.run(probe).capture.folder for probe in probes))
        assert result.equal == (not result.differences)
        assert ("The outputs are equal: 1 file." in result.notes) == (not result.equal)
        return [each.path.removeprefix("events/") for each in result.differences]

    return compare


def test_walks_are_compared_between_the_threads_that_made_the_same_calls(paths):
    assert paths("Aone, Btwo", "Btwo, Aone") == []
    assert paths("Aone, Btwo", "Bone, Atwo") == ["look[0]/item/text", "look[1]/item/text"]


@pytest.mark.parametrize("member", ["wire", "unnamed"])
def test_a_member_that_is_named_like_a_derived_key_is_still_compared(paths, member):
    assert paths("Aone", "Atwo", member=member) == ["look[0]/item/+0x00"]


@pytest.mark.parametrize("pair", [("'A#'", "A/x81"), ("'A#/x81'", "'A/x81#'")])
def test_a_byte_that_is_shown_as_an_escape_is_not_that_escape(paths, pair):
    assert paths(*pair) == ["look[0]/item/text"]
    assert paths(pair[0], pair[0]) == []
