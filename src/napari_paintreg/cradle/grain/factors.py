"""The sparse Bayesian factor model of section 2.2.2, with the prior of Bhattacharya and Dunson (2011).

    panel:   y = Λ η + ε            (equation 11)
    cradled: y = Λ η + Γ ξ + ε      (equation 12)

Arrays have one chain, that is one member, along their first axis.
"""

from dataclasses import dataclass

import numpy as np

from napari_paintreg.progress import Progress, silent

MOST_FACTORS = 16
BURN_IN, DRAWS = 70, 50  # rounds; the chains start from the principal components, close to their goal
NU, A1, A2 = 3.0, 2.1, 3.1  # the multiplicative gamma process; A2 > 2 makes later columns shrink
NOISE_SHAPE, NOISE_RATE = 1.0, 0.3
NEGLIGIBLE = 0.08  # of a feature's standard deviation: a column with no larger loading is dropped


@dataclass(frozen=True, eq=False)
class Separation:
    """The posterior mean of the cradle's part of y is `matrix @ y + offset` (equation 14)."""

    matrix: np.ndarray
    offset: np.ndarray
    cradle_covariance: np.ndarray  # the mean of Γ Γᵀ
    cradle_factors: np.ndarray  # how many columns Γ ended with


class _Loadings:
    """Λ or Γ, with its shrinkage prior. Columns beyond `count` are zero."""

    def __init__(self, covariance: np.ndarray, rng: np.random.Generator) -> None:
        strengths, axes = np.linalg.eigh(covariance)
        start = (axes * np.sqrt(strengths.clip(0))[:, None])[..., ::-1][..., :MOST_FACTORS]
        self.values, self._rng = start.copy(), rng
        chains, _, columns = start.shape
        self.count, self._delta, self._phi = (
            np.full(chains, columns),
            np.ones((chains, columns)),
            np.ones(start.shape),
        )

    @property
    def active(self) -> np.ndarray:
        return np.arange(self.values.shape[2]) < self.count[:, None]

    def draw(self, data: np.ndarray, scores: np.ndarray, precision: np.ndarray) -> None:
        """Steps 1, 2 and 5: the loadings column by column, then φ and δ."""
        rng, values, active = self._rng, self.values, self.active
        gram, pull, tau = scores @ scores.mT, data @ scores.mT, np.cumprod(self._delta, axis=1)
        exactness = self._phi * tau[:, None] + precision[..., None] * gram.diagonal(0, 1, 2)[:, None]
        noise = rng.standard_normal(values.shape) / np.sqrt(exactness)
        for column in range(self.count.max()):
            values[..., column] = 0
            rest = pull[..., column] - (values @ gram[:, :, column, None])[..., 0]
            values[..., column] = (precision * rest / exactness[..., column] + noise[..., column]) * active[
                :, column, None
            ]
        self._phi = rng.gamma((NU + 1) / 2, 2 / (NU + tau[:, None] * values**2))
        weighted = (self._phi * values**2).sum(axis=1) * tau
        columns = np.arange(values.shape[2])
        later = (self.count[:, None] - columns).clip(0)
        draws = rng.standard_gamma(np.where(columns == 0, A1, A2) + values.shape[1] * later / 2)
        for column in columns:
            before = self._delta[:, column].copy()
            self._delta[:, column] = draws[:, column] / (1 + weighted[:, column:].sum(axis=1) / before / 2)
            weighted[:, column:] *= (self._delta[:, column] / before)[:, None]

    def adapt(self) -> None:
        """Drop negligible columns; where there is none, add one."""
        needed = np.abs(self.values).max(axis=1) > NEGLIGIBLE
        order = np.argsort(~needed, axis=1, kind="stable")
        self.values = np.take_along_axis(self.values * needed[:, None], order[:, None], 2)
        self._phi = np.take_along_axis(self._phi, order[:, None], 2)
        kept = needed.sum(axis=1)
        self.count = np.where(kept < self.count, kept, kept + 1).clip(1, self.values.shape[2])


class _Sample:
    """N feature vectors, reduced to a few columns with the same sums and cross-products.

    The scores are linear in the data plus noise, so their cross-products can be drawn exactly from these
    columns and a Wishart remainder, at a cost that does not depend on N.
    """

    def __init__(self, features: list[np.ndarray]) -> None:
        self.size = np.array([len(rows) for rows in features])
        rows = [np.column_stack([rows, np.ones(len(rows))]) for rows in features]
        moments = np.array([each.T @ each for each in rows])
        self._root = np.linalg.cholesky(moments + 1e-9 * np.eye(moments.shape[1]))
        self.covariance = moments[:, :-1, :-1] / self.size[:, None, None]

    def draw(
        self, loadings: np.ndarray, precision: np.ndarray, mean: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Step 4. Returns the data, the row of ones, the scores, and the map from (y, 1) to the scores' mean."""
        chains, _, count = loadings.shape
        weighted = loadings.mT * precision[:, None]
        spread = np.linalg.inv(np.eye(count) + weighted @ loadings)
        to_mean = spread @ np.concatenate([weighted, mean[..., None]], axis=2)
        columns = self._root.shape[2]
        remainder = np.tril(rng.standard_normal((chains, count, count)), -1)  # Bartlett's decomposition
        remainder += (
            np.eye(count) * np.sqrt(rng.chisquare(self.size[:, None] - columns - np.arange(count)))[:, None]
        )
        data = np.concatenate([self._root, np.zeros((chains, columns, count))], axis=2)
        noise = np.concatenate([rng.standard_normal((chains, count, columns)), remainder], axis=2)
        return data[:, :-1], data[:, -1:], to_mean @ data + np.linalg.cholesky(spread) @ noise, to_mean


def learn_separation(
    panel: list[np.ndarray],
    cradled: list[np.ndarray],
    *,
    rng: int | np.random.Generator = 0,
    progress: Progress = silent,
) -> Separation:
    """Run one Gibbs chain for each pair of (N, features) samples, normalised to the panel's mean and variance."""
    rng = np.random.default_rng(rng)
    bare, covered = _Sample(panel), _Sample(cradled)
    chains, features, _ = bare.covariance.shape
    floor = np.linalg.eigvalsh(bare.covariance)[:, features // 4, None, None]
    paint, wood = (
        _Loadings(bare.covariance - floor * np.eye(features), rng),
        _Loadings(covered.covariance - bare.covariance, rng),
    )
    columns = paint.values.shape[2]
    precision = 1 / (bare.covariance.diagonal(0, 1, 2) - (paint.values**2).sum(axis=2)).clip(0.01)
    kappa, zeros = np.zeros((2, chains, columns))
    mapping, covariance = np.zeros((chains, features, features + 1)), np.zeros((chains, features, features))
    for round_ in range(BURN_IN + DRAWS):
        progress(round_ / (BURN_IN + DRAWS), "Learning the grain")
        bare_data, _, bare_scores, _ = bare.draw(paint.values, precision, zeros, rng)
        both = np.concatenate([paint.values, wood.values], axis=2)
        data, ones, scores, to_mean = covered.draw(both, precision, np.hstack([zeros, kappa]), rng)
        if round_ >= BURN_IN:
            mapping += wood.values @ to_mean[:, columns:] / DRAWS
            covariance += wood.values @ wood.values.mT / DRAWS
        eta, xi = scores[:, :columns], scores[:, columns:]
        paint.draw(bare_data, bare_scores, precision)
        rest = data - paint.values @ eta
        wood.draw(rest, xi, precision)
        # Step 3, with the residuals squared, and step 6.
        squares = ((bare_data - paint.values @ bare_scores) ** 2).sum(axis=2) + (
            (rest - wood.values @ xi) ** 2
        ).sum(axis=2)
        precision = rng.gamma(
            NOISE_SHAPE + (bare.size + covered.size)[:, None] / 2, 1 / (NOISE_RATE + squares / 2)
        )
        seen = 1 + covered.size[:, None]
        kappa = rng.normal((xi * ones).sum(axis=2) / seen, seen**-0.5)
        if round_ < BURN_IN and rng.random() < np.exp(-1 - 5e-4 * round_):
            paint.adapt()
            wood.adapt()
    needed = (np.abs(wood.values).max(axis=1) > NEGLIGIBLE).sum(axis=1)
    return Separation(mapping[..., :-1], mapping[..., -1], covariance, needed)
