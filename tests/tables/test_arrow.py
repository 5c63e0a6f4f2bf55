"""Parquet and Arrow files."""

import datetime
import gzip
import json
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from structmargin import limits
from structmargin.errors import InputError, InputWarning, LimitError
from structmargin.io.source import source
from structmargin.tables.formats import arrow
from tests.io.readers import records

pytestmark = pytest.mark.filterwarnings("error::structmargin.errors.InputWarning")

COLUMNS = {"size": [1.25, 2000, None], "town": ["Rome", None, "Oslo"], "kind": ["a", "b", "a"]}
CSV = "size,town,kind\n1.25,Rome,a\n2000,,b\n,Oslo,a\n"
WRITERS = {
    "pyarrow": lambda path: pyarrow.parquet.write_table(pa.table(COLUMNS), path, row_group_size=2),
    "Feather": lambda path: pyarrow.feather.write_feather(pa.table(COLUMNS), path, chunksize=1),
    "pandas, with an index": lambda path: pd.DataFrame(COLUMNS, index=[5, 1, 9]).to_parquet(path),
    "pandas, with a named index": lambda path: pd.DataFrame(COLUMNS).set_index("size").to_parquet(path),
    "Polars": lambda path: pl.DataFrame(COLUMNS).write_parquet(path),
    "Polars' Arrow": lambda path: pl.DataFrame(COLUMNS).cast({"kind": pl.Categorical}).write_ipc(path),
    "an Arrow stream": lambda path: pl.DataFrame(COLUMNS).write_ipc_stream(path),
}


@pytest.fixture
def parquet(tmp_path):
    def write(columns, **features):
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        pyarrow.parquet.write_table(pa.table(columns, metadata=metadata), tmp_path / "data.parquet")
        return tmp_path / "data.parquet"

    return write


def cells(path):
    [grid] = arrow.arrow_grids(source(path))
    return dict(zip(grid.names, grid.columns, strict=True))


@pytest.mark.parametrize("writer", WRITERS)
def test_the_same_table_as_csv(writer, save, tmp_path):
    WRITERS[writer](path := tmp_path / "table")
    assert records(path) == records(save(gzip.compress(path.read_bytes()))) == records(save(CSV))


def test_a_folder_of_shards(tmp_path, save):
    for shard in "ab":
        WRITERS["pyarrow"](tmp_path / f"{shard}.parquet")
    assert records(tmp_path)[1] == COLUMNS["kind"] * 2


def test_every_type_becomes_text(parquet):
    noon = datetime.datetime(2024, 3, 1, 12, tzinfo=datetime.UTC)
    columns = {
        "code": [2**60 + 1, None],
        "real": [0.1, float("nan")],
        "flag": [True, None],
        "day": [noon.date(), None],
        "time": pa.array([noon, None], pa.timestamp("ns", "UTC")),
        "none": [None, None],
    }
    first = [str(2**60 + 1), "0.1", "true", "2024-03-01", "2024-03-01 12:00:00+00:00", ""]
    assert list(cells(parquet(columns)).values()) == [[cell, ""] for cell in first]


def test_nested_columns_are_read_as_in_json(parquet, save):
    rows = [{"box": {"w": 1.5}, "vector": [1, 2], "label": "a"}, {"box": {"w": 2.5}, "vector": [3, 4], "label": "b"}]
    assert records(parquet(pa.Table.from_pylist(rows).to_pydict())) == records(save(json.dumps(rows)))


def test_bytes_are_left_out_and_said(parquet):
    with pytest.warns(InputWarning, match="hold bytes.*'image'"):
        assert list(cells(parquet({"x": [1], "image": [{"bytes": b"\xff"}]}))) == ["x"]


def test_hugging_face_names_its_labels(parquet):
    label = {"names": ["neg", "pos"], "_type": "ClassLabel"}
    path = parquet({"text": ["good", "bad", "new"], "label": [1, 0, -1]}, label=label)
    assert cells(path)["label"] == ["pos", "neg", ""]
    with pytest.raises(InputError, match="row 3: the label is missing"):
        records(path)
    for feature in ({"feature": label, "_type": "Sequence"}, [label]):
        file = source(parquet({"tokens": [["Bo"]], "tags": [[1]]}, tags=feature))
        assert arrow.label_names(file) == {"tags": ["neg", "pos"]}
        assert list(arrow.arrow_records(file)) == [(1, {"tokens": ["Bo"], "tags": [1]})]


def test_rows_come_in_batches(parquet):
    grids = list(arrow.arrow_grids(source(parquet({"x": range(10_000)}))))
    assert max(map(len, grids)) < 10_000
    assert [line for grid in grids for line in grid.place.lines] == list(range(1, 10_001))


def test_refusals(parquet, save, monkeypatch):
    path = parquet(COLUMNS)
    with pytest.raises(InputError, match="cannot be read as Parquet or Arrow"):
        records(save(path.read_bytes()[:-20]))
    monkeypatch.setenv(limits.TABLE_CELLS.variable, "8")
    with pytest.raises(LimitError, match="is 9, above the limit of 8"):
        records(path)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"structmargin\[parquet\]"):
        records(path)
