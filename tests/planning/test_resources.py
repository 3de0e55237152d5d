from types import SimpleNamespace

import pytest
from planning.cohorts import Cohorts
from planning.resources import estimate_matrix_memory


def write_sparse_gigabyte(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(2**30)


@pytest.mark.parametrize(
    ("input_path", "file", "is_backed"),
    [
        ("cells.h5ad", "cells.h5ad", True),
        ("cells.zarr", "cells.zarr/X/data/0", True),
        ("fetched", "fetched/GSM1.H5", True),
        ("fetched", "fetched/matrix.mtx.gz", False),
        ("cells.rds", "cells.rds", False),
    ],
)
def test_memory_estimate_is_small_for_backed_formats(tmp_path, input_path, file, is_backed):
    write_sparse_gigabyte(tmp_path / file)
    first_mb, retry_mb = (
        estimate_matrix_memory(None, [tmp_path / input_path], attempt) for attempt in (1, 2)
    )
    assert first_mb < 4000 if is_backed else first_mb > 10_000
    assert retry_mb == 2 * first_mb


def test_memory_estimate_ignores_transcripts_of_spatial_directory(tmp_path):
    for name in ("cell_feature_matrix.h5", "transcripts.parquet", "cell_feature_matrix.tar.gz"):
        write_sparse_gigabyte(tmp_path / name)
    assert estimate_matrix_memory(None, [tmp_path], 1) < 4000


def test_last_attempt_of_sample_requests_minimal_memory():
    cohorts = Cohorts(SimpleNamespace(config={"cells": {}, "only": []}), lambda: 2)
    attempts = range(1, 5)
    assert [cohorts.count_attempts_left(None, attempt) for attempt in attempts] == [3, 2, 1, 0]
    memory = [cohorts.estimate_memory(None, [], attempt) for attempt in attempts]
    assert memory == [2000, 4000, 8000, 2000]
