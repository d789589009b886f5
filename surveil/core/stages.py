"""What each stage of a detector passes and costs. Imports nothing heavy."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class StageCost:
    """Running totals of one stage."""

    entered: int = 0
    survived: int = 0
    seconds: float = 0.0


@dataclass
class StageLog:
    """How many windows survive each stage, and at what cost, in the order that the stages run."""

    stages: dict[str, StageCost] = field(default_factory=dict)

    def add(self, name: str, entered: int, survived: int, seconds: float) -> None:
        cost = self.stages.setdefault(name, StageCost())
        cost.entered += entered
        cost.survived += survived
        cost.seconds += seconds

    def merge(self, other: StageLog) -> None:
        for name, cost in other.stages.items():
            self.add(name, cost.entered, cost.survived, cost.seconds)

    def take(self) -> StageLog:
        """The totals so far; this log starts again from nothing."""
        taken, self.stages = StageLog(self.stages), {}
        return taken
