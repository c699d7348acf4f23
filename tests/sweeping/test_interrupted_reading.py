"""Ctrl-C may come while a sweep reads a capture that has just come back."""

import twinrun
from twinrun.sweeping.sample_reader import SampleReader

SOURCE = 'int main(void) { srand(1); printf("%d", rand()); }'
PROBE = "hooks: {seed: {at: srand, fields: {seed: arg0}, pin: seed}}"


def test_an_interrupted_sweep_counts_once_the_capture_that_it_was_reading(lab, monkeypatch):
    read, names = SampleReader.read, []

    def read_or_interrupt(reader, point, capture):
        names.append(capture.folder.name)
        if len(names) == 2:
            raise KeyboardInterrupt
        return read(reader, point, capture)

    monkeypatch.setattr(SampleReader, "read", read_or_interrupt)
    # The second run is the last, so no other can be under way.
    result = twinrun.sweep(lab.probe(PROBE, SOURCE), 2, repeats=0)
    assert result.course.interrupted
    assert sorted(sample.run.name for sample in result.tally.samples) == sorted(names[:2])
    assert [outcome.count for outcome in result.outcomes] == [1, 1]
