"""A stage of trips.yaml: a worker that adds how far each fare is above what a model expects."""

from typing import Any

import schedd
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# A base fare, and a rate for each kilometre. Put your own model in its place.
WEIGHTS = torch.tensor([3.0, 1.75], dtype=torch.float64, device=DEVICE)


def add_overcharge(trips: list[Any]) -> list[Any]:
    features = WEIGHTS.new_tensor([[1.0, trip["km"]] for trip in trips])
    overcharges = WEIGHTS.new_tensor([trip["fare"] for trip in trips]) - features @ WEIGHTS
    rows = zip(trips, overcharges.tolist(), strict=True)
    return [trip | {"overcharge": overcharge} for trip, overcharge in rows]


if __name__ == "__main__":
    schedd.serve(add_overcharge)
