from fractions import Fraction
from math import ceil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduling.objects.quantity import display, nanos, units

SUFFIXES = {
    "": 1,
    "m": Fraction(1, 1000),
    "u": Fraction(1, 10**6),
    "k": 1000,
    "G": 10**9,
    "Ki": 1024,
    "Gi": 2**30,
    "e3": 1000,
    "E-2": Fraction(1, 100),
}


@pytest.mark.parametrize(
    ("resource", "text", "expected"),
    [
        ("cpu", "0.1", 100), ("cpu", "1500m", 1500), ("cpu", "100u", 1), ("cpu", "+.5", 500), ("cpu", "2.", 2000),
        ("memory", "400m", 1), ("memory", "5e8", 500_000_000), ("memory", "7.5Gi", 8053063680),
        ("memory", "1E", 10**18), ("memory", "9007199254740993", 2**53 + 1), ("memory", "100Ei", 2**62),
    ],
)  # fmt: skip
def test_units(resource, text, expected):
    assert units(resource, text) == expected


@pytest.mark.parametrize("text", ["", "1 Gi", "1GB", "1gi", "1K", "1,5", "Mi", "1e", "1e9999", "٣", "1\n"])
def test_not_quantities(text):
    with pytest.raises(ValueError, match="not a quantity"):
        nanos(text)


@given(st.integers(0, 10**8), st.integers(0, 999), st.sampled_from(sorted(SUFFIXES)))
def test_exact_and_rounded_up(whole, thousandths, suffix):
    exact = (whole + Fraction(thousandths, 1000)) * SUFFIXES[suffix]
    assert units("memory", f"{whole}.{thousandths:03}{suffix}") == ceil(exact)
    assert units("memory", f"{whole}{suffix}") == ceil(whole * SUFFIXES[suffix])


@given(
    st.sampled_from(["cpu", "memory", "pods"]), st.integers(0, 10**6), st.sampled_from([1, 1000, 1024, 2**20, 10**9])
)
def test_what_is_shown_is_exact_unless_marked(resource, count, size):
    shown = display(resource, count * size)
    assert units(resource, shown.lstrip("~")) == pytest.approx(count * size, rel=0.006 if "~" in shown else 0, abs=0)
