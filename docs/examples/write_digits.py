"""Writes scikit-learn's handwritten digits as JSON Lines, sorted by label as real data often is."""

import json

from sklearn.datasets import load_digits

pixels, labels = load_digits(return_X_y=True)
for row in labels.argsort(kind="stable").tolist():
    record = {"id": row, "pixels": (pixels[row] / 16).tolist(), "label": int(labels[row])}
    print(json.dumps(record))
