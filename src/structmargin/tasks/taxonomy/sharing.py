"""`node_weights="auto"`: how much each node shares, chosen in closed form from the classes' mean rows.

With the plain Λ, a large branch draws predictions away from small ones. The tree loss asks for a wide margin between
branches, and the cheapest way to it is a bias towards the large branch, held by the intercept and by the features that
all rows have. New rows score lower than training rows, so that the bias then decides. Therefore a node's weight follows
what its classes really have in common, and the intercept is tied to the mean row (see `intercept`).

The constants were chosen on the validation split of CLINC150, arranged in five shapes, with 1 and 4 examples a class,
and on folds of the training files of `diatoms` and `imclef07a`.
"""

import numpy as np
from scipy import sparse

from .hierarchy import ROOT, Taxonomy
from .intercept import Intercept
from .moments import Moments

_GAIN = 2.5  # the squared weight of a node whose classes share as much as they differ; a class's own is 1
_LEAST_RATIO = 1e-4  # every node keeps some weight, so that a class without examples can still be predicted
_OVERFITTING = 25.0  # the product of C and a row's squared length above which the weights shrink
_LEAST_FACTOR = 0.1
_LEAST_CENTRED = 1e-3  # the share of the mean row's squared length below which a feature is not centred
_LEAST_VARIANCE = 1e-6
_MANY_EXAMPLES = 50  # of a class
_LEAST_FREQUENCY = 0.25  # with that many examples, the share of the rows that a centred feature must be in


def node_weights(moments: Moments, taxonomy: Taxonomy, classes: np.ndarray, margin: float, C: float) -> np.ndarray:
    """A weight for each node. `margin` is the widest that the loss asks for.

    All weights have a common factor, which gives Λ at least the plain one's mean length. It is larger for short rows,
    such as tf-idf's, which could not reach a wide margin at the default C, and smaller where long rows would overfit.
    """
    squares = _relative_squares(moments, taxonomy, classes)
    squared_length = max(1.0, float(moments.squares.sum() / moments.totals.sum()))
    plain, chosen = taxonomy.sum_down(np.stack([squares > 0, squares]))[:, classes].mean(axis=1)
    factor = np.clip(_OVERFITTING / (C * squared_length), _LEAST_FACTOR, max(1.0, plain / chosen))
    return _rounded(np.sqrt(max(factor, margin / squared_length) * squares))


def _relative_squares(moments: Moments, taxonomy: Taxonomy, classes: np.ndarray) -> np.ndarray:
    """Each node's squared weight, where a leaf's is 1."""
    with np.errstate(all="ignore"):  # a node that cannot be measured gives NaN
        ratios = _shared_ratios(moments, taxonomy)
    is_measured = np.isfinite(ratios)
    is_measured[ROOT] = False
    squares = _GAIN * np.sqrt(np.clip(ratios, _LEAST_RATIO, 1.0))
    squares[~is_measured] = np.median(squares[is_measured]) if is_measured.any() else 1.0
    n_children = np.bincount([parent for parents in taxonomy.parents for parent in parents], minlength=len(taxonomy))
    squares[n_children == 1] = _GAIN * np.sqrt(_LEAST_RATIO)  # the only child has the same classes below it
    squares[classes] = np.where(n_children[classes] > 1, np.maximum(squares[classes], 1.0), 1.0)
    squares[ROOT] = 0.0
    return squares


def intercept(moments: Moments) -> Intercept:
    """Centre the features that make up most of the mean row, and give the constant a typical feature's spread.

    At most twice as many features are centred as a row has values, so that sparse rows stay sparse. Where most
    classes have many examples, the bias is slight, and centring the rarer features would only slow training down.
    """
    if moments.paired is not None:
        return Intercept(_constant(moments.kernel_variance), kernel_centre=moments.kernel_centre)
    total = moments.totals.sum()
    with np.errstate(all="ignore"):
        means = moments.sums.sum(axis=0) / total
        variances = np.maximum(moments.squares / total - means**2, 0.0)
        typical = variances @ variances / variances.sum()
        means[means**2 < 1e-12 * variances] = 0.0  # this is all that rounding leaves of a standardised feature's mean
        means = means.astype(np.float32).astype(np.float64)  # so that the order of the sums does not matter
        is_large = means**2 > _LEAST_CENTRED * (means @ means)
        if np.percentile(moments.totals[moments.totals > 0], 25) >= _MANY_EXAMPLES:
            is_large &= means**2 > _LEAST_FREQUENCY * (variances + means**2)  # exact for a 0/1 feature
    large = np.flatnonzero(is_large)
    most = round(2 * moments.n_nonzero / total)
    features = np.sort(large[np.argsort(-np.abs(means[large]), kind="stable")[:most]])
    return Intercept(_constant(typical), features.astype(np.int32), means[features])


def _constant(variance: float) -> float:
    return float(_rounded(np.sqrt([max(variance, _LEAST_VARIANCE)]))[0]) if 0 < variance < 1 else 1.0


def _shared_ratios(moments: Moments, taxonomy: Taxonomy) -> np.ndarray:
    """For each node, what its classes share beyond its parent's, as a ratio to what is a class's own.

    This is a nested analysis of variance. A node's similarity is the mean inner product of two centred class means
    that lie under different children of it. No row is paired with itself or its own class, so one example a class
    is enough. The ratio is NaN where there is no such pair.
    """
    n_nodes, seen = len(taxonomy), np.flatnonzero(moments.totals)
    means = sparse.csr_array((1 / moments.totals[seen], (seen, seen)), shape=(n_nodes, n_nodes))
    left = means @ moments.sums
    right = left if moments.paired is None else means @ moments.paired
    is_seen = (moments.totals > 0).astype(np.float64)
    with_centre = left @ (right.sum(axis=0) / len(seen))
    centre_length = with_centre.sum() / len(seen)

    def squared_lengths(groups: sparse.csr_array) -> np.ndarray:
        """Of the sum of each group's centred class means."""
        sums, sizes = groups @ left, groups @ is_seen
        products = sums.multiply(sums if right is left else groups @ right).sum(axis=1)
        return products - 2 * sizes * (groups @ with_centre) + sizes**2 * centre_length

    itself = sparse.eye_array(n_nodes, format="csr")
    children = _incidence(taxonomy.parents)
    below = _incidence([list(taxonomy.lineage(node)) if is_seen[node] else [] for node in range(n_nodes)])
    through_children = itself + children @ below  # in a lattice, this counts a class once for each child above it
    own = squared_lengths(itself)
    products = squared_lengths(through_children) - children @ squared_lengths(below) - own
    n_pairs = (through_children @ is_seen) ** 2 - children @ (below @ is_seen) ** 2 - is_seen
    similarity, inherited = products / np.maximum(n_pairs, 1), np.zeros(n_nodes)
    for node, parents in enumerate(taxonomy.parents):
        inherited[node] = max((similarity[parent] for parent in parents), default=0.0)
        if not n_pairs[node]:
            similarity[node] = inherited[node]
    spread = np.mean(own[seen] - inherited[seen])
    is_above_rounding = spread > 1e-12 * abs(centre_length)
    return np.where((n_pairs > 0) & is_above_rounding, (similarity - inherited) / spread, np.nan)


def _incidence(lists: list[list[int]]) -> sparse.csr_array:
    """A square matrix with 1 in row z of column y, for each z in `lists[y]`."""
    rows = [node for nodes in lists for node in nodes]
    columns = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(lists), len(lists)))


def _rounded(values: np.ndarray) -> np.ndarray:
    """Two digits are all that the estimates have, and they come out the same however the data is sharded."""
    return np.array([float(f"{value:.2g}") for value in values.tolist()])
