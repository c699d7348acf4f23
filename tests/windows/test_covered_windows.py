"""What is said of a window that another covers, or keeps from the focus."""

from pathlib import Path

import mss
import pytest

pytestmark = [pytest.mark.windows, pytest.mark.timeout(600)]


def test_a_cover_is_found_though_windows_does_not_list_it_and_what_keeps_the_focus_is_named(rig, bench):
    def cover():
        import ctypes
        import os
        from ctypes.wintypes import DWORD, HWND, INT, LPCWSTR, LPVOID

        from twinrun.runner.windows import api, desktop

        texts, numbers, handles = [LPCWSTR] * 2, [INT] * 4, [LPVOID] * 4
        create = api.checked("user32!CreateWindowExW", HWND, DWORD, *texts, DWORD, *numbers, *handles)

        def opened(title, *place):
            topmost, visible_popup = 8, 0x90000000
            handle = create(topmost, "BUTTON", title, visible_popup, *place, None, None, None, None)
            return desktop.DesktopWindow(handle, os.getpid(), title)

        game = opened("Game", 100, 100, 300, 200)
        game.focus()
        said = [game.obstruction(game.client_area(), ())]
        opened("Tip", 110, 110, 20, 20)
        said.append(game.obstruction(game.client_area(), ()))
        opened("Notification", 380, 280, 200, 100)
        desktop.windows = lambda: [game]  # Since Windows 8 the list lacks the system's own panels.
        said += [game.obstruction(game.client_area(), pids) for pids in ((), [os.getpid()])]

        closed = opened("Closed", 0, 0, 10, 10)
        api.bind("user32!DestroyWindow", ctypes.c_bool, HWND)(closed.handle)
        game.focus()
        try:
            closed.focus(timeout=0)
        except desktop.DesktopError as error:
            said.append(str(error))
        return said

    # It needs the rig, since real Windows gives no desktop to what SSH starts.
    rig.put(bench, {"mss": Path(mss.__file__).parent})
    bare, under_listed, under_unlisted, under_its_own, unfocused = rig.call(bench, cover)
    assert (bare, under_its_own) == (None, None)
    assert under_listed.startswith("the window 'Tip' of another program covers 'Game'")
    assert under_unlisted.startswith("the window 'Notification' of another program covers 'Game'")
    assert "does not come to the front; the focus is held by a window of python.exe" in unfocused
