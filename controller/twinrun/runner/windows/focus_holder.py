"""Says whether the window that holds the focus would keep it from the program, and what to do then."""

from dataclasses import dataclass

_START_SCREEN = ("startmenuexperiencehost.exe", "searchhost.exe", "searchapp.exe", "shellexperiencehost.exe")


@dataclass(frozen=True)
class FocusHolder:
    """The window in front. Its title may be private, so it is known by its program."""

    program: str
    """The file name of its executable."""
    is_elevated: bool
    """Whether it runs as an administrator while the runner does not."""
    has_open_menu: bool

    def __str__(self) -> str:
        if self.is_elevated:
            return f"a window of {self.program}, which runs as an administrator"
        if self.program.casefold() in _START_SCREEN:
            return f"the Start screen ({self.program})"
        if self.has_open_menu:
            return f"an open menu of {self.program}"
        return f"a window of {self.program}"

    def remedy(self) -> str | None:
        """Return what the user must do if Windows lets no program take the focus from this one."""
        if self.is_elevated:
            return "close that window at the guest's console"
        if self.program.casefold() in _START_SCREEN or self.has_open_menu:
            return "close it with Esc at the guest's console"
        return None
