"""The model file: what it holds, what it refuses, and that a failed save loses nothing."""

import hashlib
import os
import struct
import subprocess
import sys

import numpy as np
import pytest

from structmargin import InputError, ModelFileError, MulticlassSVM, load
from structmargin.storage import container
from tests.engine.problems import classes


@pytest.fixture
def saved(tmp_path):
    X, y, _, _ = classes(0)
    MulticlassSVM().fit(X, y).save(tmp_path / "model.ssvm")
    return tmp_path / "model.ssvm"


def test_every_kind_of_value_comes_back(tmp_path):
    state = {
        "numbers": [0, -(2**70), 1.5, float("inf"), True, None],
        "text": ["", "naïve\0", "\ud800"],
        "keys": {(1, "a"): 2.0, 3: (4, [5])},
        "array": np.arange(6, dtype=">i2").reshape(2, 3).T,
        "zeros": np.zeros(100_000),
    }
    container.write(tmp_path / "file", "model", state)
    with container.reading(tmp_path / "file", "model") as back:
        np.testing.assert_equal(back, state)
        assert type(back["keys"][3]) is tuple
    assert (tmp_path / "file").stat().st_size < 10_000


def test_a_cut_or_altered_file_is_refused_wherever_the_damage_is(saved):
    content = saved.read_bytes()
    for at in [*range(40), *range(40, len(content), 37), len(content) - 1]:
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]):
            saved.write_bytes(damaged)
            with pytest.raises(ModelFileError, match=r"model\.ssvm: .*(damaged|not a structmargin|newer)"):
                load(saved)


def test_foreign_newer_and_missing_files_are_refused_by_name(saved, tmp_path):
    body = bytearray(saved.read_bytes()[:-32])
    struct.pack_into("<I", body, 8, container.FORMAT + 1)
    (tmp_path / "newer").write_bytes(body + hashlib.sha256(body).digest())
    (tmp_path / "text").write_text("1 1:0.5\n")
    container.write(tmp_path / "state", "checkpoint", {})
    causes = {"newer": "newer release", "text": "not a structmargin", "state": "is a checkpoint", "none": "cannot read"}
    for name, cause in causes.items():
        with pytest.raises(ModelFileError, match=f"{name}: .*{cause}"):
            load(tmp_path / name)


def test_a_function_is_passed_again(tmp_path):
    X, y, _, _ = classes(0)
    model = MulticlassSVM(features=np.square).fit(X, y)
    model.save(tmp_path / "model")
    with pytest.raises(ModelFileError, match=r"load\(path, features=\.\.\.\)"):
        load(tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model", features=np.square).decision_function(X), model.decision_function(X))


@pytest.mark.parametrize("kernel", ["poly", "rbf"])
def test_a_kernel_model_comes_back(tmp_path, kernel):
    X, y, _, _ = classes(0)
    model = MulticlassSVM(kernel=kernel).fit(X, y)
    model.save(tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").decision_function(X + 1), model.decision_function(X + 1))


def test_a_failed_save_leaves_the_old_file_and_no_litter(saved, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before, model = saved.read_bytes(), MulticlassSVM().fit(np.eye(2), [0, 1])
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        model.save(saved)
    assert saved.read_bytes() == before and os.listdir(saved.parent) == [saved.name]
    with pytest.raises(InputError, match="folder does not exist"):
        model.save(saved.parent / "missing" / "model")


def test_a_killed_save_leaves_the_old_file(saved):
    before = saved.read_bytes()
    program = (
        "import os, sys; from structmargin.storage.atomic import replacing\n"
        "with replacing(sys.argv[1]) as stream: stream.write(b'half'); stream.flush(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", program, saved]).returncode == 9
    assert saved.read_bytes() == before
