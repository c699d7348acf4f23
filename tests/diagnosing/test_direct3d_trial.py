"""What `doctor` says of each way in which the Direct3D stand-in can end."""

import pytest

from twinrun.diagnosing.direct3d import DRAWS, judge_trial
from twinrun.runner.record import Ending

FAILED = Ending("exited", "exited with 1", exit_code=1)


@pytest.mark.parametrize(
    ("ending", "complaint", "found", "is_failure"),
    [
        (FAILED, "stand-in: Direct3D 9 has no device to draw with\n", "absent", False),
        (Ending("crashed", "the program crashed: exception 0xc0000135"), "", "msvcr100.dll", False),
        (FAILED, "stand-in: DirectInput 8 does not start\n", "DirectInput 8 does not start", True),
        (Ending("crashed", "the program crashed: exception 0xc0000005"), "", "0xc0000005", True),
    ],
)
def test_a_guest_without_direct3d_is_told_so_and_only_a_broken_one_fails(
    ending, complaint, found, is_failure
):
    item = judge_trial(ending, complaint)
    assert item != DRAWS
    assert found in item.found
    assert (item.fix is not None) == is_failure


def test_a_trial_that_exits_cleanly_has_drawn():
    assert judge_trial(Ending("exited", "exited with 0", exit_code=0), "") == DRAWS
