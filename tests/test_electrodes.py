"""Noisy leads, and the arithmetic of swapped electrodes."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from twelve_lead import make_twelve

from heartread.diagnosis.electrodes import PLACEMENTS
from heartread.diagnosis.lead_sets import INDEPENDENT, standard_leads
from heartread.leads import TWELVE

ECG = make_twelve()


def sifted(samples):
    return standard_leads(samples, TWELVE, ECG.fs, ECG.times)


def test_the_placements_are_all_that_four_electrodes_allow():
    potentials = np.random.default_rng(0).normal(size=9)
    on_limbs = dict(zip("RLF", potentials, strict=False))

    def recorded(right_arm, left_arm, left_leg):
        right, left, foot = (on_limbs[limb] for limb in (right_arm, left_arm, left_leg))
        return [left - right, foot - right, *(potentials[3:] - (right + left + foot) / 3)]

    assert {p.limbs for p in PLACEMENTS} == {"".join(p[:3]) for p in permutations("RLFF")}
    for placement in PLACEMENTS:
        swapped = placement.mixing @ recorded(*"RLF")
        np.testing.assert_allclose(swapped, recorded(*placement.limbs), atol=1e-6)


@given(st.sets(st.sampled_from(TWELVE[6:]), max_size=4), st.floats(0.1, 3), st.integers(0, 999))
def test_leads_of_noise_are_named_and_no_others(names, millivolts, seed):
    samples, columns = ECG.samples.copy(), [TWELVE.index(name) for name in names]
    samples[:, columns] = np.random.default_rng(seed).normal(0, millivolts, (5000, len(names)))
    leads = sifted(samples)
    assert (set(leads.noisy), leads.known) == (names, set(INDEPENDENT) - names)


def test_a_loose_left_arm_leaves_lead_two():
    samples = ECG.samples.copy()
    samples[2000:2600, :6] += 30 * np.array([1, 0, -1, -0.5, 1, -0.5])
    leads = sifted(samples)
    assert leads.noisy == ("I", "III", "aVR", "aVL", "aVF")
    assert leads.known == set(INDEPENDENT) - {"I"}


def test_a_noisy_limb_lead_is_rebuilt_from_two_others():
    samples = ECG.samples.copy()
    samples[:, 0] = np.random.default_rng(0).normal(0, 1, len(samples))
    leads = sifted(samples)
    assert leads.noisy == ("I",)
    np.testing.assert_allclose(leads.samples[0], ECG.samples[:, 0], atol=0.06)


@pytest.mark.parametrize("harmless", ["50 Hz", "60 Hz", "wander", "microvolts", "gap", "bigeminy"])
def test_what_leaves_the_beats_readable_is_no_noise(harmless):
    samples, seconds = ECG.samples + 100, np.arange(len(ECG.samples))[:, None] / ECG.fs
    if harmless.endswith("Hz"):
        samples += 0.2 * np.sin(2 * np.pi * int(harmless[:2]) * seconds)
    elif harmless == "wander":
        samples += np.sin(2 * np.pi * 0.25 * seconds)
    elif harmless == "microvolts":
        samples *= 1000
    elif harmless == "gap":
        samples[1000:1400] = np.nan
    else:
        beat = np.searchsorted(ECG.times - 0.3, seconds)
        samples = ECG.samples * np.where(beat % 2, -2, 1)
    assert not sifted(samples).should_repeat
