"""A mixture of Student's t laws, fitted to weighted points by expectation-maximisation.

A component may flare: its width in each direction then grows or shrinks exponentially along one
coordinate. That is the shape of a posterior in which one parameter is the scale of others, and it
lets draws go down the neck of such a funnel, past the last point seen.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from baytree._core.arrays import Floats

_EVEN_SHARE = 0.3  # Of the draws, spread evenly, so that light components get enough to grow.
_NEGLIGIBLE = 1e-6
_EM_STEPS = 3
_GUARD = 0.25
_FLARE_REACH = 6.0


class Component(NamedTuple):
    """The law of centre + (t * exp(flares * t[0])) @ root, for a standard Student vector t."""

    centre: Floats
    root: Floats
    flares: Floats | None = None

    @classmethod
    def around(cls, cloud: Floats) -> Self:
        return cls(cloud.mean(axis=0), _root(np.atleast_2d(np.cov(cloud.T, bias=True)), len(cloud)))

    def place(self, t: Floats) -> Floats:
        if self.flares is not None:
            t = t * np.exp(_along(t[:, :1]) * self.flares)
        return self.centre + t @ self.root

    def drawn_out(self, factor: float) -> "Component":
        """The same funnel, this many times as long."""
        if self.flares is None:
            return self
        root = np.vstack([factor * self.root[:1], self.root[1:]])
        return Component(self.centre, root, factor * self.flares)

    def measure(self, columns: Floats) -> tuple[Floats, Floats]:
        """For points as columns: the squared length of t, and the log of the volume it takes."""
        t = np.linalg.inv(self.root).T @ (columns - self.centre[:, None])
        log_volume = np.linalg.slogdet(self.root)[1]
        if self.flares is not None:
            along = _along(t[0])
            t *= np.exp(np.outer(-self.flares, along))
            log_volume = log_volume + along * self.flares.sum()
        return np.einsum("ij,ij->j", t, t), log_volume

    def refitted(self, z: Floats, weights: Floats) -> "Component":
        """Few points leave it near what it was."""
        count, d = 1 / (weights @ weights), z.shape[1]
        trust = count / (count + d + 2)
        centre = self.centre + trust * (weights @ z - self.centre)
        offsets = z - centre
        scatter = trust * (offsets.T * weights) @ offsets + (1 - trust) * self.root.T @ self.root
        return _flared(Component(centre, _root(scatter, count + d + 2)), offsets, weights)


@dataclass(frozen=True)
class StudentMixture:
    components: list[Component]
    masses: Floats

    @classmethod
    def single(cls, z: Floats, weights: Floats) -> Self:
        """One component, fitted to all the points."""
        centre = weights @ z
        scatter = ((z - centre).T * weights) @ (z - centre)
        start = Component(centre, _root(scatter, 1 / float(weights @ weights)))
        return cls([start], np.ones(1)).refitted(z, weights)

    def __len__(self) -> int:
        return len(self.masses)

    def joined(self, clouds: list[Floats]) -> Self:
        """With a component of average mass around each cloud of points."""
        masses = np.append(self.masses * len(self), np.ones(len(clouds)))
        return type(self)([*self.components, *map(Component.around, clouds)], masses / masses.sum())

    def guarded(self, z: Floats, weights: Floats, log_density: Floats) -> Self:
        """With components that go beyond the points, where its own small ones hug them.

        One is fitted to all the points. Another is fitted to those of highest density, if they
        flare: they are then the start of a neck.
        """
        guards = [self.single(z, weights).components[0].drawn_out(1.5)]
        top = log_density >= np.quantile(log_density, 0.8, weights=weights, method="inverted_cdf")
        if guards[0].flares is not None:
            (neck,) = self.single(z[top], weights[top] / weights[top].sum()).components
            guards += [] if neck.flares is None else [neck.drawn_out(2.5)]
        masses = np.append((1 - _GUARD) * self.masses, np.full(len(guards), _GUARD / len(guards)))
        return type(self)([*self.components, *guards], masses)

    @property
    def _dimension(self) -> int:
        return len(self.components[0].centre)

    @property
    def _freedom(self) -> float:
        """Heavy tails bound the weights, but cost more draws in more dimensions."""
        return 5.0 + self._dimension

    @property
    def _odds(self) -> Floats:
        return (1 - _EVEN_SHARE) * self.masses + _EVEN_SHARE / len(self)

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        t = rng.standard_normal((n, self._dimension))
        t *= np.sqrt(self._freedom / rng.chisquare(self._freedom, (n, 1)))
        parts = np.split(t, rng.multinomial(n, self._odds).cumsum()[:-1])
        return np.concatenate(list(map(Component.place, self.components, parts)))

    def log_density(self, z: Floats) -> Floats:
        """Of `draw`."""
        return _normalise(self._log_terms(z, self._odds)[0])

    def roots_at(self, z: Floats) -> Floats:
        """For each point, the root of the component that is likeliest there."""
        homes = self._log_terms(z, self.masses)[0].argmax(axis=0)
        return np.array([self.components[home].root for home in homes])

    def refitted(self, z: Floats, weights: Floats) -> Self:
        """After a few steps. Components that are left with no mass are dropped."""
        fit, anchors = self, self.components
        for _ in range(_EM_STEPS):
            shares, squares = fit._log_terms(z, fit.masses)
            _normalise(shares)
            shares *= weights
            masses = shares.sum(axis=1)
            kept, components = np.flatnonzero(masses > _NEGLIGIBLE), []
            for k in kept:
                rows = np.flatnonzero(shares[k] > masses[k] / (20 * len(z)))
                pulls = shares[k, rows] / (fit._freedom + squares[k, rows])
                components.append(anchors[k].refitted(z.take(rows, axis=0), pulls / pulls.sum()))
            anchors = [anchors[k] for k in kept]
            fit = type(self)(components, masses[kept] / masses[kept].sum())
        return fit

    def _log_terms(self, z: Floats, odds: Floats) -> tuple[Floats, Floats]:
        """For each component and point, the log of odds times density, and the squared distance."""
        d, nu, columns = self._dimension, self._freedom, z.T.copy()
        constant = math.lgamma((nu + d) / 2) - math.lgamma(nu / 2) - d / 2 * math.log(math.pi * nu)
        terms, squares = np.empty((2, len(self), len(z)))
        for k, component in enumerate(self.components):
            squares[k], log_volume = component.measure(columns)
            terms[k] = -(nu + d) / 2 * np.log(1 + squares[k] / nu)
            terms[k] += constant + math.log(odds[k]) - log_volume
        return terms, squares


def _along(first: Floats) -> Floats:
    """Flares level off far out, where they would overflow."""
    return first.clip(-_FLARE_REACH, _FLARE_REACH)


def _normalise(log_terms: Floats) -> Floats:
    """Turn each column into shares, in place, and give the log of its total."""
    log_terms -= (peaks := log_terms.max(axis=0))
    np.exp(np.maximum(log_terms, -300.0, out=log_terms), out=log_terms)  # Underflow is slow.
    log_terms /= (totals := log_terms.sum(axis=0))
    return np.asarray(peaks + np.log(totals))


def _root(scatter: Floats, count: float) -> Floats:
    """A root of a covariance from `count` points, less the correlation that chance would give.

    The logs of the correlation's eigenvalues are shrunk, so a thin ridge stays thin.
    """
    d, scales = len(scatter), np.sqrt(np.maximum(np.diag(scatter), 1e-200))
    values, vectors = np.linalg.eigh(scatter / np.outer(scales, scales))
    logs = np.log(np.maximum(values, 1e-14))
    logs *= max(0.0, 1 - d * (d - 1) / count / max(logs @ logs, 1e-300))
    return np.asarray(np.exp(logs / 2)[:, None] * vectors.T * scales)


def _flared(plain: Component, offsets: Floats, weights: Floats) -> Component:
    """With flares, if the points show more of them than chance would."""
    count, d = 1 / (weights @ weights), offsets.shape[1]
    if d == 1 or count < 10 + 3 * d:
        return plain
    white = offsets @ np.linalg.inv(plain.root)
    # The coordinate that says most about the distance from the centre becomes the first axis.
    sizes = np.log(np.einsum("ij,ij->i", white, white) + 1e-9)
    axes = plain.root / np.linalg.norm(plain.root, axis=0)
    coordinate = np.abs((weights * (sizes - weights @ sizes)) @ white @ axes).argmax()
    axis = axes[:, coordinate]
    # The other axes are those along which its two ends differ most in width.
    across = white - np.outer(along := white @ axis, axis)
    lower = (across.T * (weights * (1 - np.tanh(along)))) @ across
    turn = np.linalg.eigh(lower - np.outer(axis, axis))[1]
    t = white @ turn
    first = _along(t[:, 0])
    centred = first - weights @ first
    flares = (weights * centred) @ np.log(t**2 + 1e-30) / (2 * weights @ centred**2 + 1e-9)
    flares[0] = 0.0
    if flares @ flares < d * (d + 4) / count:
        return plain
    # Along each axis, a straight line and the spread about it, with each point at its own scale.
    flares = flares.clip(-2, 2)
    precisions = weights[:, None] * np.exp(-2 * np.outer(first, flares))
    totals = precisions.sum(axis=0)
    firsts = t[:, :1] - (middles := t[:, 0] @ precisions / totals)
    slopes = (precisions * firsts * t).sum(axis=0) / (precisions * firsts**2).sum(axis=0)
    means = (precisions * t).sum(axis=0) / totals
    # Most necks run straight along their coordinate, and a chance tilt would soon miss them.
    along_axis = np.linalg.solve(plain.root.T, np.eye(d)[coordinate]) @ turn
    straight = along_axis / along_axis[0]
    sway = np.square(precisions * firsts * (t - means - slopes * firsts)).sum(axis=0)
    tilt = (slopes - straight) * (precisions * firsts**2).sum(axis=0)
    slopes = np.where(tilt**2 < 16 * sway, straight, slopes)
    frame = np.diag(np.sqrt((precisions * (t - means - slopes * firsts) ** 2).sum(axis=0) + 1e-12))
    frame[0] = slopes
    frame[0, 0] = 1.0
    back = turn.T @ plain.root
    return Component(plain.centre + (means - slopes * middles) @ back, frame @ back, flares)
