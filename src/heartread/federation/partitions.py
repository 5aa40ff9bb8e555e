"""Dividing one database among simulated sites. A patient is always at one site."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from heartread.arrays import Array
from heartread.datasets.labelled import Labelled

_DRAWS = 200
_SMALLEST_SHARE = 0.1  # of an equal share
OTHERS = "others"


def dirichlet(labelled: Labelled, n_sites: int, alpha: float, seed: int) -> Array:
    """A site's name for each example. Each class is shared out by a draw from Dirichlet(alpha).

    A patient goes by the rarest label on any of their ECGs. Validation and test patients follow
    the same shares, so each site is tested on its own mix.
    """
    patients, patient_of = np.unique(labelled.patients, return_inverse=True)
    targets = labelled.targets
    rank = targets.sum(axis=0).argsort(kind="stable").argsort()
    rarest = np.full(len(patients), len(rank))
    np.minimum.at(
        rarest, patient_of, np.where(targets, rank, len(rank)).min(axis=1, initial=len(rank))
    )
    training = np.array([example.split == "train" for example in labelled.examples])
    rng, draws = np.random.default_rng(seed), []
    for _ in range(_DRAWS):  # until no site is nearly empty
        bounds = rng.dirichlet(np.full(n_sites, alpha), len(rank) + 1).cumsum(axis=1)
        sites = (rng.random((len(patients), 1)) > bounds[rarest, :-1]).sum(axis=1)[patient_of]
        draws.append((np.bincount(sites[training], minlength=n_sites).min(), sites))
        if draws[-1][0] >= _SMALLEST_SHARE * training.sum() / n_sites:
            break
    names = np.array([f"site-{number + 1:02}" for number in range(n_sites)])
    return np.asarray(names[max(draws, key=lambda draw: draw[0])[1]])


def natural(labelled: Labelled, groups: Sequence[str], n_sites: int) -> Array:
    """By each patient's first ECG's group. Beyond `n_sites`, the smallest groups become one."""
    first: dict[str, str] = {}
    homes = [first.setdefault(e.patient, g) for e, g in zip(labelled.examples, groups, strict=True)]
    by_size = [name for name, _ in Counter(homes).most_common()]
    kept = by_size if len(by_size) <= n_sites else by_size[: n_sites - 1]
    return np.where(np.isin(homes, kept), homes, OTHERS)
