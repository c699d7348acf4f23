"""What a runner leaves on a Windows guest, and what it does about what others have left."""

import pytest

import twinrun
from twinrun.errors import UsageError

pytestmark = [pytest.mark.windows, pytest.mark.timeout(600)]


def folders():
    import os

    return os.environ["TEMP"].replace("\\", "/"), os.environ["LOCALAPPDATA"].replace("\\", "/")


@pytest.fixture(scope="module")
def users_folders(windows_machine, rig_folder):
    return windows_machine.call(rig_folder, folders)


@pytest.fixture
def new_runner(idle_runners):
    """Ends the runners that earlier tests have left, since Frida unpacks its files once in each."""
    while idle_runners:
        idle_runners.popitem()[1].close()


def test_a_hooked_run_leaves_nothing_in_temp_and_the_program_has_the_users_own(
    windows_machine, users_folders, new_runner, puppet
):
    temp, _ = users_folders

    def ours():
        return {name for name in windows_machine.listing(temp) if name.startswith(("frida", "twinrun"))}

    before = ours()
    command = "command: [cmd.exe, /c, 'set TEMP& puppet.exe recover']\noutputs: stdout"
    capture = puppet("", f"{command}\nhooks: {{fault: {{at: fault, optional: true}}}}").capture
    assert capture.calls["fault"] > 0
    assert ours() <= before
    assert capture.output("stdout").read_bytes().splitlines()[0].lower().endswith(b"\\temp")


def test_a_save_with_a_stale_copy_in_the_virtual_store_is_refused_and_both_are_kept(
    lab, windows_machine, rig_folder, users_folders, windows_guest
):
    game = f"{rig_folder}/redirected game"
    store = f"{users_folders[1]}/VirtualStore{rig_folder[2:]}"
    windows_machine.put(game, {"auto.sav": lab.write("real", "real")})
    windows_machine.put(f"{store}/redirected game", {"auto.sav": lab.write("stale", "stale")})
    probe = lab.probe(f"command: [cmd, /c, 'echo new> auto.sav']\ndirectory: {game}\noutputs: auto.sav")
    try:
        with pytest.raises(
            UsageError, match=r"Windows redirects the program from .*auto\.sav to .*VirtualStore"
        ):
            twinrun.run(probe, guest=windows_guest)
        assert windows_machine.read(f"{game}/auto.sav") == b"real"
        assert windows_machine.read(f"{store}/redirected game/auto.sav") == b"stale"
    finally:
        windows_machine.remove(store)


def test_the_folder_of_a_runner_that_was_killed_is_cleared_and_that_of_a_live_one_is_not(
    windows_machine, bench
):
    def clear():
        from pathlib import Path

        from twinrun.runner.windows.frida_folder import frida_folder

        home = Path("clearing").absolute()
        (home / "frida" / "killed").mkdir(parents=True)
        (home / "frida" / "killed" / "frida-agent.dll").touch()
        with frida_folder(home), frida_folder(home):
            during = sum(path.is_dir() for path in (home / "frida").iterdir())
        return during, list(map(str, (home / "frida").iterdir()))

    assert windows_machine.call(bench, clear) == (2, [])
