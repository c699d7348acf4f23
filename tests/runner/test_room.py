"""The watch for a full disk."""

import shutil
import time

from twinrun.runner.files import room


def test_a_disk_that_is_slow_to_answer_is_seldom_asked(tmp_path, monkeypatch):
    asked = []
    disk_usage = shutil.disk_usage

    def slowly(folder):
        asked.append(folder)
        time.sleep(0.01)
        return disk_usage(folder)

    monkeypatch.setattr(shutil, "disk_usage", slowly)
    with room.watched([tmp_path]):
        time.sleep(0.3)
    # It is asked at the start and at the end. The third leaves room for a busy machine.
    assert 1 <= len(asked) <= 3
