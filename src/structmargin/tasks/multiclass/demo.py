"""The demo, which reads scikit-learn's handwritten digits."""

from structmargin.cli.console import percent, say, table

from .model import MulticlassModel


def demo() -> None:
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    X, train, test = X / 16, slice(1200), slice(1200, None)
    say("Reading scikit-learn's 8×8 handwritten digits: 1,200 images to train on and 597 to test.", "")
    eights = {(8, digit): 20 for digit in range(10) if digit != 8}
    variants: dict[str, dict[str, object]] = {
        "linear": {"verbose": True},
        "linear; missing an 8 costs 20": {"loss": eights, "rescaling": "slack"},
        "RBF kernel": {"kernel": "rbf"},
    }
    rows = []
    for name, params in variants.items():
        model = MulticlassModel.with_defaults(**{"C": 1 if "kernel" in params else 0.1, **params}).fit(
            X[train], y[train]
        )
        right = model.predict(X[test]) == y[test]
        rows.append((name, percent(right.mean()), percent(right[y[test] == 8].mean()), percent(model.results["gap"])))
    say("", *table(rows, ("model", "accuracy", "eights found", "gap")), "")
    say("The gap is proven: no weights have an objective that is lower by more than that share.")
    say("With your own data: structmargin train multiclass data.csv -o model.ssvm")
