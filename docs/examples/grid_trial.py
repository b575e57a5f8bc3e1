"""A trial for grid_search.py: scores one support vector machine on the handwritten digits.

It also runs straight from the command line, with or without --reuse:

    schedctl submit --wait --reuse --param C=1,10 --param gamma=0.001,0.01 -- python3 grid_trial.py
    schedctl job results last --sort accuracy
"""

from typing import Any

import schedd
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

# The imports and this are paid once for each worker, not for each trial.
IMAGES, DIGITS = load_digits(return_X_y=True)


def evaluate(params: dict[str, Any]) -> dict[str, float]:
    scores = cross_val_score(SVC(**params), IMAGES, DIGITS, cv=3)
    return {"accuracy": scores.mean()}


if __name__ == "__main__":
    schedd.trials(evaluate)
