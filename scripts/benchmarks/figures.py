"""A measured figure, and its JSON line."""

import json
import statistics
from dataclasses import dataclass

OURS = "schedd"


@dataclass(frozen=True)
class Figure:
    peer: str
    version: str
    workload: str
    metric: str
    unit: str
    samples: list[float]
    load_before: float

    @property
    def value(self) -> float:
        return statistics.median(self.samples)

    def line(self) -> str:
        # So that a metric's own name always means schedd's.
        suffix = "" if self.peer == OURS else f"_of_{self.peer}"
        return json.dumps(
            {
                "peer": self.peer,
                "version": self.version,
                "workload": self.workload,
                "metric": self.metric + suffix,
                "value": round(self.value, 4),
                "unit": self.unit,
                "samples": [round(sample, 4) for sample in self.samples],
                "load_before": round(self.load_before, 2),
            }
        )


def figure_in(line: str) -> Figure:
    """Raises ValueError unless it is a line of ours or of a peer's script."""
    try:
        fields = json.loads(line)
        figure = Figure(
            str(fields["peer"]),
            str(fields["version"]),
            str(fields["workload"]),
            fields["metric"].removesuffix(f"_of_{fields['peer']}"),
            str(fields["unit"]),
            [float(sample) for sample in fields["samples"]],
            float(fields.get("load_before", 0)),
        )
    except KeyError as error:
        raise ValueError(f"it has no {error}") from error
    except (TypeError, AttributeError, RecursionError) as error:
        raise ValueError("it is not a figure") from error
    if not figure.samples:
        raise ValueError("it has no samples")
    return figure
