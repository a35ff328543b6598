import numpy as np

from hemastream.flow.overview.scaling import _DECADES, _to_decades


def test_decades_are_the_arcsinh_for_values_of_either_sign_and_any_size():
    random = np.random.default_rng(0)
    values = random.choice([-1, 1], 10_000) * 10 ** random.uniform(-8, 12, 10_000)
    values = np.append(values, 0).astype(np.float32)
    expected = np.arcsinh(values.astype(float) / 150) / np.log(10)

    _to_decades(values, np.float32(150), _DECADES)

    assert np.abs(values - expected).max() < 1e-5
