"""What the package raises and warns with. Every message names the place and the cause."""

from .naming import public


@public
class InputError(ValueError):
    """Data or a setting that cannot be used."""


@public
class LimitError(InputError):
    """Input beyond a stated limit. The message says how to raise it."""


@public
class ModelFileError(InputError):
    """A model or checkpoint that is damaged, foreign or from a newer release."""


@public
class InputWarning(UserWarning):
    """Input that was used, but repaired, guessed at or suspicious."""


@public
class TokenWarning(InputWarning):
    """A warning about one token, numbered so that a caller who knows its file and line can name those."""

    def __init__(self, before: str, example: int, token: int, after: str) -> None:
        super().__init__(before, example, token, after)
        self.example, self.token = example, token

    def at(self, place: str) -> str:
        return f"{self.args[0]}{place}{self.args[3]}"

    def __str__(self) -> str:
        return self.at(f"sample {self.example}, token {self.token}")


@public
class ExampleError(InputError):
    """A fault in one example, numbered so that a caller who knows its file and line can name those."""

    shard: int | None = None  # on a cluster, `example` counts within this shard

    def __init__(self, example: int, cause: str, token: int | None = None) -> None:
        super().__init__(int(example), cause, token)
        self.example, self.cause, self.token = int(example), cause, token

    def __str__(self) -> str:
        token = "" if self.token is None else f", token {self.token}"
        shard = "" if self.shard is None else f"shard {self.shard}, "
        return f"{shard}sample {self.example}{token}: {self.cause}"
