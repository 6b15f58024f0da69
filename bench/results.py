"""What a run records. As JSON, it is all that the table and the chart are made from."""
import statistics
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass
class Trial:
    figure: float  # seconds, or the plan's unit
    cpu_s: float  # of the client's processes, those in the background too
    memory_mib: float  # peak of the command's largest process, plus those in the background
    cores_busy: float  # the share of all the machine's cores, for client, server and link


@dataclass
class Entry:
    role: str
    name: str
    command: str
    trials: list[Trial] = field(default_factory=list)
    timed_out: bool = False  # then its one trial is a lower bound
    failure: str = ""

    def median(self, what: str = "figure") -> float:
        return float(statistics.median(getattr(trial, what) for trial in self.trials))

    def spread(self) -> float:
        """Half the range, as a share of the median."""
        figures = [trial.figure for trial in self.trials]
        return (max(figures) - min(figures)) / 2 / (self.median() or 1)


@dataclass
class Row:
    name: str
    title: str
    link: str
    unit: str
    limit_s: float  # 0 where only the processors limit it
    target: tuple[float, str] | None
    max_memory_mib: float | None
    entries: list[Entry]
    least_share: float = 0
    cpu_target: bool = False

    @staticmethod
    def from_json(row: dict[str, Any]) -> "Row":
        def entry(trials: list[dict[str, float]], **rest: Any) -> Entry:
            return Entry(trials=[Trial(**trial) for trial in trials], **rest)

        return replace(Row(**row), entries=[entry(**fields) for fields in row["entries"]])

    @property
    def ours(self) -> Entry:
        return next(entry for entry in self.entries if entry.role == "ours")

    @property
    def sound(self) -> bool:
        return not (self.ours.failure or self.ours.timed_out)

    def best(self, *roles: str) -> Entry | None:
        rivals = [entry for entry in self.entries if entry.role in roles and not entry.failure]
        return min(rivals, key=Entry.median) if rivals else None

    def shares(self, entry: Entry) -> tuple[float, float]:
        """Of the link's limit, and of the cores."""
        return self.limit_s / entry.median() if self.limit_s else 0, entry.median("cores_busy")

    def ratio(self, other: Entry) -> float:
        return other.median() / max(self.ours.median(), 1e-9)
