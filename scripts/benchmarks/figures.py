"""A measurement beside its reference, taken in one run on one machine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """One result. `budget` bounds `ours / reference`: from above where lower is better, and otherwise from below."""

    name: str
    ours: float
    reference: float
    reference_name: str
    unit: str
    budget: float | None
    lower_is_better: bool = True

    @property
    def ratio(self) -> float:
        return self.ours / self.reference

    @property
    def holds(self) -> bool:
        if self.budget is None:
            return True
        return self.ratio <= self.budget if self.lower_is_better else self.ratio >= self.budget
