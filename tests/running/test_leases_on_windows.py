from concurrent.futures import ThreadPoolExecutor

import pytest

from support.die import until
from twinrun.guests import holds
from twinrun.guests.session import Session
from twinrun.guests.waiting import BusyError
from twinrun.progress import quiet
from twinrun.running.run import run

pytestmark = [pytest.mark.windows, pytest.mark.long, pytest.mark.timeout(600)]


def test_a_run_on_windows_keeps_another_runner_out_until_it_has_ended(
    lab, windows_machine, rig_folder, windows_guest
):
    gate = f"{rig_folder}/gate"
    waits = f"import os, time\nwhile not os.path.exists({gate!a}): time.sleep(0.1)\nprint('through')\n"
    lab.write("waits.py", waits)
    probe = lab.probe("command: [python, waits.py]\ninputs: [waits.py]\ntimeout: 150")
    other = Session(windows_machine.guest(), patient=False)
    try:
        other.connect()
        with ThreadPoolExecutor() as pool:
            running = pool.submit(run, probe, guest=windows_guest)
            try:
                seen = until(lambda: running.done() or holds.lease_of(other), 150)
                with pytest.raises(BusyError, match=r"run of probe\.yaml"):
                    holds.hold(other, "manual work", 30, quiet)
            finally:
                windows_machine.put(rig_folder, {"gate": probe})
        assert (seen["lease"]["kind"], running.result().faults) == ("run", [])
        holds.hold(other, "manual work", 30, quiet)
        assert holds.release(other)["lease"]["purpose"] == "manual work"
        assert holds.lease_of(other) is None
    finally:
        other.close()
