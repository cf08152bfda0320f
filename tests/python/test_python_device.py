"""CuPy and PyTorch arrays on a GPU, through DLPack."""

import gc
from types import SimpleNamespace

import gk
import numpy as np
import pytest
from python_support import CROSS, GRID, assert_same_bits, assert_same_run, prices

DATA = prices()
CLOSE = DATA.Close.to_numpy(copy=True)


@pytest.fixture(params=["cupy", "torch"])
def arrays(request, gpu):
    """The few operations that the tests need, in CuPy and then in PyTorch."""
    library = pytest.importorskip(request.param)
    if request.param == "cupy":
        return SimpleNamespace(
            put=library.asarray,
            get=library.asnumpy,
            address=lambda array: array.data.ptr,
            side_stream=lambda: library.cuda.Stream(non_blocking=True),
            wait=library.cuda.runtime.deviceSynchronize,
            library=library,
        )
    return SimpleNamespace(
        put=lambda values: library.tensor(values, device="cuda"),
        get=lambda array: array.cpu().numpy(),
        address=lambda array: array.data_ptr(),
        side_stream=lambda: library.cuda.stream(library.cuda.Stream()),
        wait=library.cuda.synchronize,
        library=library,
    )


@pytest.mark.parametrize("mode", ["auto", "interp", "jit"])
@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_series_come_back_on_the_gpu_with_the_bits_of_the_cpu(arrays, mode, precision):
    values = CLOSE.astype(precision.replace("f", "float"))
    program, params = "param n = 5; out m = sma(close, n); out d = close - m", {"n": range(2, 40)}
    given = arrays.put(values)
    got = gk.run(program, given, params, mode=mode, precision=precision)
    want = gk.run(program, values, params, mode="cpu", precision=precision)
    assert list(got.arrays) == ["m", "d"]
    for name, array in got.arrays.items():
        assert (type(array), array.device, array.dtype) == (type(given), given.device, given.dtype)
        assert arrays.address(arrays.library.from_dlpack(array)) == arrays.address(array)
        np.testing.assert_array_equal(arrays.get(array), want.arrays[name])
    assert_same_bits(got.series, want.series)
    assert_same_bits(got.lane(3).series, want.lane(3).series)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_volume_comes_back_on_the_gpu_in_its_shape(arrays, axis):
    volume = CLOSE.reshape(8, 5, 10)
    for values, given in ((volume, arrays.put(volume)), (volume[:, ::2], arrays.put(volume)[:, ::2])):
        got = gk.run("m = sma(close, 2)", given, axis=axis).arrays["m"]
        assert type(got) is type(given)
        np.testing.assert_array_equal(
            arrays.get(got), gk.run("m = sma(close, 2)", values, axis=axis).arrays["m"]
        )


def test_the_input_is_not_copied(arrays):
    given = arrays.put(CLOSE)
    data = gk.load(given)
    first = gk.run("x = close", data).arrays["x"]
    given *= 2
    del given
    gc.collect()
    second = gk.run("x = close", data).arrays["x"]
    assert arrays.get(first).tolist() == CLOSE.tolist()
    assert arrays.get(second).tolist() == (2 * CLOSE).tolist()


def test_a_run_follows_the_work_on_the_callers_stream(arrays):
    given = arrays.put(np.zeros(1 << 24))
    data = gk.load(given)
    gk.run("result x = close", given[:8], mode="interp")
    gk.run("x = close", data, mode="interp")
    arrays.wait()
    with arrays.side_stream():
        for _ in range(1000):
            given += 1
        out = gk.run("x = close", data, mode="interp").arrays["x"]
        assert float(out.min()) == 1000


def test_series_belong_to_the_callers_stream(gpu):
    """Memory of the default stream would be handed out again there, while the side stream still read it."""
    torch = pytest.importorskip("torch")
    given, side = torch.tensor(CLOSE, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        out = gk.run("x = 2 * close", given).arrays["x"]
        assert out.tolist() == (2 * CLOSE).tolist()
    (segment,) = (
        s for s in torch.cuda.memory_snapshot() if 0 <= out.data_ptr() - s["address"] < s["total_size"]
    )
    assert segment["stream"] == side.cuda_stream


def test_a_strategy_on_columns_with_times_on_the_host(arrays, tmp_path):
    columns = {
        "Date": DATA.index,
        **{name: arrays.put(column.to_numpy(copy=True)) for name, column in DATA.items()},
    }
    columns["Low"] = DATA.Low.to_numpy()
    program = CROSS + "out v = volume + buf2"
    options = {"top": 3, "by": "sharpe", "series": True, "trades": True, "from_": "2021-03-01"}
    want = gk.run(program, DATA, GRID, **options)
    assert_same_run(gk.run(program, columns, GRID, **options), want, "series", "trades")
    assert_same_run(gk.run(program, columns, GRID, checkpoint=tmp_path, shards=2, **options), want, "series")
    assert gk.run(program, DATA, GRID, checkpoint=tmp_path, **options).figures["resumed_shards"] == 2


def test_matrices_slices_and_other_types(arrays):
    matrix = np.arange(60.0).reshape(20, 3)
    summed = gk.run("buf3 = buf0 + buf2", arrays.put(matrix)).arrays["buf3"]
    assert arrays.get(summed).tolist() == (matrix[:, 0] + matrix[:, 2]).tolist()
    for dtype in ("f8", "f4", "f2", "i4", "?"):
        values = np.arange(50).astype(dtype)
        for part in (slice(1, None), slice(None, None, 3)):
            assert gk.run("x = close", arrays.put(values)[part]).series.x.tolist() == values[part].tolist()


def test_compare_runs_the_gpu_modes(arrays):
    assert gk.compare("x = ema(close, 5)", arrays.put(CLOSE)).differing.to_dict() == {"interp": 0, "jit": 0}


def test_several_symbols(arrays):
    symbols = {"a": {"close": CLOSE}, "b": {"close": CLOSE[:99] + 1}}
    moved = {name: {"close": arrays.put(columns["close"])} for name, columns in symbols.items()}
    assert_same_bits(gk.run("x = ema(close, 5)", moved).series, gk.run("x = ema(close, 5)", symbols).series)


def test_errors_name_the_cause(arrays):
    close = arrays.put(CLOSE)
    for data, options, message in [
        (close, {"mode": "cpu"}, "GPU|device"),
        (close, {"device": 77}, "must name one GPU"),
        (close[:0], {}, "no rows"),
        (arrays.put(np.ones((2, 2, 2))), {"axis": 3}, r"\(2, 2, 2\)"),
        (arrays.put(np.array([1j])), {}, "complex"),
        ({"close": close, "open": close[1:]}, {}, "do not make a table"),
        ({"close": close, "time": DATA.index[::-1]}, {}, "oldest bar first"),
    ]:
        with pytest.raises(gk.Error, match=message):
            gk.run("x = close", data, **options)


def test_a_tensor_that_needs_a_gradient_on_either_side(gpu):
    torch = pytest.importorskip("torch")
    for device in ("cpu", "cuda"):
        tensor = torch.tensor([1.0, 2.0], device=device, requires_grad=True)
        out = torch.from_dlpack(gk.run("x = 2 * close", tensor).arrays["x"])
        assert (out.tolist(), out.device) == ([2, 4], tensor.device)
