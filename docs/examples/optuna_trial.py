"""A trial for optuna_search.py: trains a small network, and reports after every epoch."""

from typing import Any

import schedd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

EPOCHS = 30
PIXELS, DIGITS = load_digits(return_X_y=True)
TRAIN_X, TEST_X, TRAIN_Y, TEST_Y = train_test_split(PIXELS / 16, DIGITS, random_state=0)


def train(params: dict[str, Any]) -> None:
    model = MLPClassifier([params["width"]], learning_rate_init=params["lr"], random_state=0)
    for epoch in range(EPOCHS):
        model.partial_fit(TRAIN_X, TRAIN_Y, classes=range(10))
        schedd.report(step=epoch, accuracy=model.score(TEST_X, TEST_Y))


if __name__ == "__main__":
    schedd.trials(train)
