"""Writes the example files: cross-validated predictions on data sets that scikit-learn bundles.

Every row is predicted by a model that did not see it. README.md in this folder credits the data.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def predict(model, features, target, method="predict"):
    folds = KFold(5, shuffle=True, random_state=0)
    return cross_val_predict(make_pipeline(StandardScaler(), model), features, target, cv=folds, method=method)


def breast_cancer():
    data = datasets.load_breast_cancer()
    malignant = data.target_names[data.target] == "malignant"
    means = data.data[:, :10]
    radius = means[:, 0]
    return {
        "malignant": malignant.astype(int),
        "score": predict(LogisticRegression(), means, malignant, "predict_proba")[:, 1],
        "baseline": predict(GaussianNB(), means, malignant, "predict_proba")[:, 1],
        "size": np.array(["small", "medium", "large"])[np.digitize(radius, [12.5, 15])],
    }


def diabetes():
    data = datasets.load_diabetes(scaled=False)
    return {
        "progression": data.target,
        "predicted": predict(Ridge(), data.data, data.target).round(3),
        "baseline": predict(KNeighborsRegressor(), data.data, data.target).round(3),
        "age_group": np.array(["under 40", "40 to 59", "60 and over"])[np.digitize(data.data[:, 0], [40, 60])],
    }


def wine():
    data = datasets.load_wine()
    cultivars = np.array(["a", "b", "c"])
    probabilities = predict(LogisticRegression(), data.data[:, :4], data.target, "predict_proba")
    return {
        "cultivar": cultivars[data.target],
        "predicted": cultivars[probabilities.argmax(axis=1)],
        **{str(name): column.round(6) for name, column in zip(cultivars, probabilities.T, strict=True)},
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    for make in (breast_cancer, diabetes, wine):
        options = pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(pa.table(make()), folder / f"{make.__name__}.csv", options)
