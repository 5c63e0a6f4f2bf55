"""One example's small QP, solved by sequential minimal optimisation (SMO).

With the other examples fixed, the dual is  g·Δβ − ½ Δβᵀ (Gram + softness) Δβ  over β ≥ 0 and Σ β ≤ capacity. The unused
capacity acts as one more variable, of a constraint with a = 0 and b = 0, so that all variables have a fixed sum. Each
step then moves mass from one variable to another.
"""

import numpy as np

from structmargin.native.jit import force_inline

_UNUSED, _NONE = -1, -2  # in place of a constraint's number
_TINY = 1e-300  # This keeps a direction without curvature from dividing by 0.
_ROUNDING = 1e-13  # Gradients are about as large as losses, so a smaller difference between two is rounding error.


@force_inline
def maximise(
    gram: np.ndarray,
    stride: int,
    beta: np.ndarray,
    gradient: np.ndarray,
    unused: float,
    softness: float,
    accuracy: float,
) -> int:
    """Improve β and its gradient in place, until the KKT violation has shrunk by the factor `accuracy`.

    `gram` is flat, with `stride` entries to a row. Returns the number of steps taken.
    """
    count, tolerance = len(gradient), 0.0
    most_steps = 10 + 4 * count  # The other examples will change this QP anyway, so a hard one is not worth finishing.
    for steps in range(most_steps):
        # The variable with the highest gradient gets the mass.
        up, top = _UNUSED, 0.0
        for j in range(count):
            if gradient[j] > top:
                up, top = j, gradient[j]
        # It comes from the variable that promises the greatest gain, slope² / curvature (second-order selection).
        own = gram[up * stride + up] if up >= 0 else 0.0
        down, best_gain, best_slope, best_curvature, violation = _NONE, 0.0, 0.0, 0.0, 0.0
        if up >= 0 and unused > 0.0:
            down, best_slope, best_curvature, violation = _UNUSED, top, own + softness, top
            best_gain = top * top / (best_curvature + _TINY)
        for j in range(count):
            slope = top - gradient[j]
            if beta[j] > 0.0 and slope > 0.0:
                curvature = gram[j * stride + j] + (own - 2.0 * gram[up * stride + j] if up >= 0 else softness)
                curvature = max(curvature, 0.0)
                violation = max(violation, slope)
                if slope * slope > best_gain * (curvature + _TINY):
                    down, best_slope, best_curvature = j, slope, curvature
                    best_gain = slope * slope / (curvature + _TINY)
        if steps == 0:
            tolerance = max(accuracy * violation, _ROUNDING)
        if down == _NONE or violation <= tolerance:
            return steps
        available = beta[down] if down >= 0 else unused
        step = available if best_slope >= available * best_curvature else best_slope / best_curvature
        if up >= 0:
            beta[up] += step
            for j in range(count):
                gradient[j] -= step * (gram[up * stride + j] + softness)
        else:
            unused += step
        if down >= 0:
            beta[down] -= step
            for j in range(count):
                gradient[j] += step * (gram[down * stride + j] + softness)
        else:
            unused -= step
    return most_steps
