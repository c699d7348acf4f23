"""Putting the runner on a guest, updating it and taking it off."""

import os
import re
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import requires, version
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import echo_runner, windows_sftp
from support.echo_runner import evaluate
from twinrun.errors import GuestError, UsageError
from twinrun.guests import bootstrap, bundles, install, registry, shell
from twinrun.guests.link import open_link
from twinrun.guests.ssh import Connection

WINDOWS_SFTP = f"{sys.executable} {windows_sftp.__file__}"
PLAIN = re.compile(r"[\w ./:-]+", re.ASCII)


def program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def status(guest):
    with Connection(guest) as connection:
        return install.survey(connection)


def parts(folder):
    return sorted(path.name.split("-")[0] for path in folder.iterdir())


def test_a_guest_gets_the_controllers_frida_and_sees_no_other_package(ssh_guest, monkeypatch, tmp_path):
    echo_runner.use(monkeypatch, tmp_path)
    guest = registry.find(ssh_guest)
    assert evaluate(guest, "__import__('frida').__version__") == version("frida")
    assert evaluate(guest, "__import__('frida').__file__").startswith(guest.folder)
    assert evaluate(guest, "[path for path in sys.path if 'site-packages' in path]") == "[]"


def test_a_second_set_up_copies_nothing(sshd):
    assert not status(sshd.guest()).current
    assert list(install.setup(sshd.guest()).missing) == ["runner", "wheels"]
    assert install.setup(sshd.guest()).current
    assert sshd.commands().count("sftp") == 2


def test_a_link_updates_a_stale_runner_and_leaves_frida(sshd, monkeypatch, tmp_path):
    assert evaluate(sshd.guest(), "VERSION") == "one"
    echo_runner.use(monkeypatch, tmp_path, "two")
    assert list(status(sshd.guest()).missing) == ["runner"]
    assert evaluate(sshd.guest(), "VERSION") == "two"
    assert sshd.commands().count("sftp") == 3


def test_several_controllers_may_set_up_one_guest_at_once(sshd):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: evaluate(sshd.guest(), "VERSION"), range(4))) == ["one"] * 4
    assert parts(sshd.home / ".twinrun") == ["runner", "runner", "twinrun", "wheels"]


def test_what_an_interrupted_set_up_left_is_cleared_once_it_is_old(sshd):
    old, fresh = (sshd.home / ".twinrun" / f"upload-{digit * 16}.zip" for digit in "01")
    old.parent.mkdir()
    old.touch()
    fresh.touch()
    os.utime(old, (0, 0))
    install.setup(sshd.guest())
    assert (old.exists(), fresh.exists()) == (False, True)


@pytest.mark.parametrize("folder", [".twinrun", "C:\\twinrun\\", r"C:\Jeux vidéo\50% $HOME & l'été"])
def test_the_whole_life_of_a_guest_works_with_the_sftp_of_windows(start_sshd, echo, monkeypatch, folder):
    sshd = start_sshd(sftp=WINDOWS_SFTP)
    (sshd.home / "C:").mkdir()
    guest = sshd.guest(folder=folder, python="python3")
    assert Path(evaluate(guest, "home")) == sshd.home / folder.replace("\\", "/") / "runner-home"
    echo_runner.use(monkeypatch, echo.parent, "two")
    assert evaluate(guest, "VERSION") == "two"
    install.remove(guest)
    assert [path for path in sshd.home.rglob("*") if not path.is_dir()] == []
    assert all(PLAIN.fullmatch(command) for command in sshd.commands())


def test_an_sftp_failure_without_an_errno_names_the_file(start_sshd, echo):
    sshd = start_sshd(sftp=WINDOWS_SFTP)
    with pytest.raises(GuestError, match=r"Cannot copy a file to what\?/upload-.* on vm: Failure"):
        install.setup(sshd.guest(folder="what?"))


@given(st.text(st.characters(min_codepoint=32, codec="utf-8"), min_size=1))
def test_no_folder_puts_a_shells_syntax_on_the_command_line(folder):
    command = shell.launch_command(registry.Guest(name="vm", ssh="vm", folder=folder), "python", "1-2")
    assert PLAIN.fullmatch(command)
    assert len(command.split()) == 5
    assert not command.split()[3].startswith("-")


def test_a_login_script_may_print(start_sshd, echo):
    sshd = start_sshd(login=r"printf 'Bienvenue \351'; echo noise >&2")
    assert evaluate(sshd.guest(), "VERSION") == "one"


def test_python_is_found_past_a_stub_and_an_old_one(start_sshd, echo, tmp_path):
    older = "import sys; sys.version_info = (3, 8); sys.version = '3.8.10'; exec(sys.stdin.read())"
    program(tmp_path / "bin/python3", "echo 'Install it from the Microsoft Store' >&2; exit 49")
    program(tmp_path / "bin/python", f'exec {sys.executable} -c "{older}"')
    guest = start_sshd(login=f"PATH={tmp_path}/bin").guest(python=None)
    with pytest.raises(UsageError, match=r"(?s)no Python 3.11.*Store.*3.8.10 is too old.*py.*not found"):
        install.setup(guest)
    program(tmp_path / "bin/py", f'shift; exec {sys.executable} "$@"')
    assert install.setup(guest).python == "py -3"
    assert evaluate(guest, "VERSION") == "one"


def test_a_python_with_spaces_in_its_path_is_quoted(sshd, tmp_path):
    python = program(tmp_path / "Program Files/python", f'exec {sys.executable} "$@"')
    assert install.setup(sshd.guest(python=str(python))).python == f'"{python}"'


def test_a_runner_that_cannot_start_is_reported_with_its_error(sshd, echo):
    (echo / "main.py").write_text("import no_such_library")
    with pytest.raises(GuestError, match="No module named 'no_such_library'"):
        open_link(sshd.guest())


def test_set_up_notices_that_frida_has_gone_from_a_guest(sshd):
    install.setup(sshd.guest())
    next(sshd.home.rglob("frida.py")).unlink()
    with pytest.raises(GuestError, match="does not load on vm: No module named 'frida'"):
        install.setup(sshd.guest())


def test_a_folder_that_cannot_be_made_is_reported(sshd):
    (sshd.home / "file").touch()
    with pytest.raises(GuestError, match=r"Cannot work in file/runner on vm: .*Not a directory"):
        install.setup(sshd.guest(folder="file/runner"))


def test_removal_leaves_the_users_own_files_in_the_folder(sshd):
    guest = sshd.guest(folder="Games")
    install.setup(guest)
    (sshd.home / "Games/runner-up.sav").touch()
    install.remove(guest)
    install.remove(guest)
    assert [path.name for path in sshd.home.rglob("*")] == ["Games", "runner-up.sav"]


@pytest.mark.parametrize("kept", ["aside", "displaced"])
def test_nothing_is_removed_while_it_holds_files_of_the_users(sshd, kept):
    install.setup(sshd.guest())
    save = sshd.home / f".twinrun/runner-home/{kept}/save"
    save.parent.mkdir(parents=True)
    save.touch()
    with pytest.raises(UsageError, match=f"runner-home/{kept}. Nothing was removed"):
        install.remove(sshd.guest())
    assert save.exists()
    assert status(sshd.guest()).current
    save.unlink()
    install.remove(sshd.guest())
    assert not any(sshd.home.iterdir())


def test_the_scheduled_task_is_removed_by_a_runner_that_knows_it(tmp_path):
    whole, partial = tmp_path / "runner-1/twinrun", tmp_path / "runner-2/twinrun"
    (whole / "runner/windows").mkdir(parents=True)
    (whole / "runner/windows/session.py").write_text(f"def remove_task(): open('{tmp_path}/removed', 'w')")
    partial.mkdir(parents=True)
    (partial / "__init__.py").touch()
    bootstrap._remove_task([partial.parent, whole.parent])
    assert (tmp_path / "removed").exists()


@pytest.fixture
def index(monkeypatch, tmp_path):
    """Makes a folder pip's only source, and gives a function that puts a wheel there."""
    monkeypatch.setenv("TWINRUN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setattr(bootstrap, "platform", lambda: "another")

    def add(requirement, tag):
        name, number = requirement.replace("-", "_").split("==")
        with zipfile.ZipFile(tmp_path / f"{name}-{number}-{tag}.whl", "w") as wheel:
            wheel.writestr(f"{name}/tag", f"{number}-{tag}")
            info = f"{name}-{number}.dist-info"
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {number}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\n")

    return add


@pytest.mark.parametrize(
    ("platform", "tag"), [("win32", "cp37-abi3-win32"), ("linux-x86_64", "cp37-abi3-manylinux1_x86_64")]
)
def test_a_guest_of_another_platform_gets_its_own_wheel_of_this_frida(index, platform, tag):
    for requirement in bundles.WINDOWS_WHEELS:
        index(requirement, "py3-none-any")
    index("frida==99.0", tag)
    index(f"frida=={version('frida')}", tag)
    index(f"frida=={version('frida')}", "cp37-abi3-win_amd64")
    with zipfile.ZipFile(bundles.wheels(platform, "3.12")) as archive:
        assert archive.read("frida/tag").decode() == f"{version('frida')}-{tag}"
        libraries = [name for name in archive.namelist() if name.endswith("/tag")]
    assert len(libraries) == 1 + len(bundles.WINDOWS_WHEELS) * (platform == "win32")


def test_a_wheel_that_cannot_be_had_is_named_and_not_cached(index, tmp_path):
    with pytest.raises(GuestError, match=r"Cannot download frida==.* on linux-riscv64"):
        bundles.wheels("linux-riscv64", "3.12")
    assert not list(tmp_path.rglob("*.zip"))


def test_a_windows_guest_gets_the_libraries_that_a_windows_controller_installs():
    own = [each.partition(";")[0].strip() for each in requires("twinrun") if "win32" in each]
    assert sorted(own) == sorted(bundles.WINDOWS_WHEELS)
