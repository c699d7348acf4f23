"""The user's files on a Windows guest."""

import pytest

import twinrun

pytestmark = [pytest.mark.windows, pytest.mark.timeout(600)]


def test_a_save_outlasts_a_program_that_empties_its_folder(lab, windows_machine, rig_folder, windows_guest):
    game = f"{rig_folder}/pruning game"
    windows_machine.put(game, {"out/Mine.sav": lab.write("mine", "precious")})
    probe = rf"""
        command: [cmd, /c, 'rmdir /s /q out& mkdir out& mkdir out\empty& echo new> out\result']
        directory: {game}
        outputs: out
        timeout: 400"""
    result = twinrun.run(lab.probe(probe), guest=windows_guest)
    assert (result.faults, list(result.capture.outputs)) == ([], ["out/result"])
    assert result.capture.shapes == {"out/empty": "empty folder"}
    assert windows_machine.listing(f"{game}/out") == ["Mine.sav"]
    assert windows_machine.read(f"{game}/out/Mine.sav") == b"precious"


def test_a_held_file_is_waited_for_and_a_folder_has_one_run_at_a_time(windows_machine, bench):
    def held_and_locked():
        import threading
        from pathlib import Path

        from twinrun.runner import disk, lock

        folder = Path("held").absolute()
        folder.mkdir()
        (folder / "a").write_text("precious")
        for change in (lambda: disk.move(folder / "a", folder / "b"), lambda: disk.remove_tree(folder)):
            scanner = next(folder.iterdir()).open()
            threading.Timer(0.5, scanner.close).start()
            change()

        def give_up(_):
            raise TimeoutError

        def is_free(place):
            try:
                with lock.exclusive([place], give_up):
                    return True
            except TimeoutError:
                return False

        with lock.exclusive([folder], give_up):
            places = (folder.with_name("HELD"), folder / "below", folder.parent, folder.with_name("beside"))
            free = list(map(is_free, places))
        return folder.exists(), free, is_free(folder)

    assert windows_machine.call(bench, held_and_locked) == (False, [False, False, False, True], True)


def test_the_launcher_outlasts_a_scanner_that_holds_its_draft(windows_machine, bench):
    def publish_while_held():
        import threading
        from pathlib import Path

        from twinrun.runner.windows import launch

        scanner = Path("scanned.partial").open("w")  # noqa: SIM115
        threading.Timer(0.5, scanner.close).start()
        launch.publish(Path("scanned"), "0")
        return Path("scanned").read_text()

    assert windows_machine.call(bench, publish_while_held) == "0"
