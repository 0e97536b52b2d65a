"""How the GPU benchmark judges results."""

import importlib
import io
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("gpu")


def npy(values, dtype):
    file = io.BytesIO()
    np.save(file, np.array(values, dtype))
    return file.getvalue()


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16, np.float32])
def test_tensor_cores_may_differ_by_a_rounding_and_no_more(benchmark_module, dtype):
    def agree(values):
        return benchmark_module.agree_within_rounding(npy([128, 1, np.nan, np.inf], dtype), npy(values, dtype))

    assert agree([129, 1.5, np.nan, np.inf])
    assert not agree([130, 1, np.nan, np.inf])
    assert not agree([128, np.nan, np.nan, np.inf])
    assert not agree([128, 1, np.nan, -np.inf])
    assert not agree([128, 1, np.nan])
