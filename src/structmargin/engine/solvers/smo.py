"""One example's small QP, solved by sequential minimal optimisation."""

import numpy as np

from structmargin.native.jit import force_inline


@force_inline
def maximise(
    gram: np.ndarray, room: int, beta: np.ndarray, gradient: np.ndarray, free: float, softness: float, accuracy: float
) -> int:
    """Maximise the dual over one example's β by SMO, and return the steps taken.

    Index −1 is the unused capacity `free`, a constraint with a = 0 and b = 0. Each step moves mass to the constraint
    with the highest gradient, from the one that promises the greatest gain. `softness` is added to every Gram entry.
    """
    count = len(gradient)
    tolerance = 0.0
    for steps in range(10 + 4 * count):
        up, top = -1, 0.0
        for j in range(count):
            if gradient[j] > top:
                up, top = j, gradient[j]
        own = gram[up * room + up] if up >= 0 else 0.0
        down, best, rise, curvature, widest = -2, 0.0, 0.0, 0.0, 0.0
        if up >= 0 and free > 0.0:
            down, rise, curvature, widest = -1, top, own + softness, top
            best = top * top / (curvature + 1e-300)
        for j in range(count):
            slope = top - gradient[j]
            if beta[j] > 0.0 and slope > 0.0:
                bend = gram[j * room + j] + (own - 2.0 * gram[up * room + j] if up >= 0 else softness)
                bend = max(bend, 0.0)
                widest = max(widest, slope)
                if slope * slope > best * (bend + 1e-300):
                    down, best, rise, curvature = j, slope * slope / (bend + 1e-300), slope, bend
        if steps == 0:
            tolerance = max(accuracy * widest, 1e-13)
        if down == -2 or widest <= tolerance:
            return steps
        available = beta[down] if down >= 0 else free
        step = available if rise >= available * curvature else rise / curvature
        if up >= 0:
            beta[up] += step
            for j in range(count):
                gradient[j] -= step * (gram[up * room + j] + softness)
        else:
            free += step
        if down >= 0:
            beta[down] -= step
            for j in range(count):
                gradient[j] += step * (gram[down * room + j] + softness)
        else:
            free -= step
    return 10 + 4 * count
