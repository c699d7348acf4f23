"""Turns the options that say where runs go (`--guest`, `--jobs` and `--cluster`) into a scheduler."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from twinrun.captures.store import Store
from twinrun.errors import UsageError, suggest
from twinrun.guests import registry
from twinrun.guests.registry import Guest
from twinrun.probe.plan import Plan
from twinrun.progress import Progress, quiet
from twinrun.running.jobs import MOST_JOBS, require_separable
from twinrun.running.scheduler import Scheduler


@dataclass(frozen=True)
class GuestChoice:
    """Where a command's runs go. Every API function that takes many runs has these three keywords."""

    guest: str | Sequence[str] = "local"
    """The names or tags of the guests."""
    jobs: int = 1
    """How many runs this machine takes at once."""
    cluster: str | None = None
    """The address of a Dask scheduler whose workers talk to the guests."""

    def scheduler(
        self,
        purpose: str,
        plans: Iterable[Plan],
        store: Store,
        progress: Progress = quiet,
        *,
        outage: float | None = None,
    ) -> Scheduler:
        """Return a scheduler for runs of these plans, to be used in a `with` block.

        Where there are several guests, one that fails is set aside. `outage` is how many seconds they get to come
        back if all have failed, and by default the work then ends at once.
        """
        guests = self._guests(plans)
        if outage is None and len(guests) > 1:
            outage = 0
        scheduler = Scheduler(guests, purpose, progress, outage=outage)
        if self.cluster:
            scheduler.use_cluster(self.cluster, store.root)
        return scheduler

    def options(self) -> dict[str, Any]:
        """Return the choice as keywords for `findings.keep`, which spells them as a command line."""
        return {"guest": self.guest, "jobs": self.jobs if self.jobs > 1 else None, "cluster": self.cluster}

    def _guests(self, plans: Iterable[Plan]) -> list[Guest]:
        """Return the chosen guests, with this machine once for each job."""
        if not 1 <= self.jobs <= MOST_JOBS:
            raise UsageError(
                f"There cannot be {self.jobs} jobs.", f"Give --jobs a number from 1 to {MOST_JOBS}."
            )
        guests = choose_guests(self.guest)
        if self.jobs == 1:
            return guests
        if registry.LOCAL not in guests:
            raise UsageError(
                "--jobs is how many runs this machine takes at once, and it is not among the guests.",
                "Add --guest local, or leave out --jobs.",
            )
        require_separable(plans, self.jobs)
        return [*guests, *map(registry.local_job, range(2, self.jobs + 1))]


def choose_guests(names: str | Sequence[str]) -> list[Guest]:
    """Return the guests with these names or tags, each once. With no name, that is this machine."""
    wanted = [names] if isinstance(names, str) else list(names)
    if set(wanted) <= {registry.LOCAL.name}:
        return [registry.LOCAL]
    known = registry.guests()
    chosen: dict[object, Guest] = {}
    for name in wanted:
        for guest in _named_or_tagged(name, known):
            # Two names for one runner are one guest, which must not pass for two machines that agree.
            chosen.setdefault((guest.ssh, guest.port, guest.ssh_config, guest.folder), guest)
    return list(chosen.values())


def _named_or_tagged(name: str, known: list[Guest]) -> list[Guest]:
    if named := [guest for guest in known if guest.name == name]:
        return named
    if tagged := [guest for guest in known if name in guest.tags]:
        return tagged
    words = dict.fromkeys(word for guest in known for word in (guest.name, *guest.tags))
    raise UsageError(
        f"There is no guest named or tagged {name}. {suggest(name, list(words))}",
        f"Choose another, or add it: twinrun guest add {name} [USER@]HOST[:PORT]",
    )
