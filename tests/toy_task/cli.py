from pathlib import Path

from structmargin.cli.plugin import Examples, Lines, Plugin, Result


class PickPlugin(Plugin):
    """A line holds numbers and, after a colon, the position of the right one."""

    name = "pick"
    metrics = {"loss": False}  # noqa: RUF012

    def read(self, path, reading, purpose, model=None):
        lines = [line.partition(":") for line in Path(path).read_text(encoding="utf-8").splitlines()]
        X = [[float(word) for word in numbers.split()] for numbers, _, _ in lines]
        y = None if purpose == "predict" else [int(truth) for _, _, truth in lines]
        yield Examples(X, y, Lines(path, range(1, len(X) + 1)))

    def render(self, model, examples, options):
        return "".join(f"{position}\n" for position in model.predict(examples.X))

    def score(self, model, examples, predictions, options):
        loss = sum(truth != pick for truth, pick in zip(examples.y, predictions, strict=True)) / len(examples)
        return Result({"loss": loss}, [f"loss {loss}"])

    def inspect(self, model, options):
        return Result({"weights": model.w}, [f"weights {model.w}"])
