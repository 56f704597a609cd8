"""What happened on the GPUs that may have bent a verdict."""

from collections.abc import Sequence

from envlag.model.trial import Outcome

_THROTTLED_SHARE = 0.1


def disturbed_gpus(outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    given = [outcome.gpus for outcome in outcomes if outcome.gpus]
    found = []
    if shared := sum(any(gpu.others for gpu in gpus) for gpus in given):
        found.append(
            f"The GPU was shared: in {shared} of {len(given)} launches on it, other processes were on the"
            " card. They count in its figures, and can widen or hide a gap."
        )
    slowed = [[gpu for gpu in gpus if (gpu.throttled or 0) >= _THROTTLED_SHARE] for gpus in given]
    if count := sum(map(bool, slowed)):
        points = (point for gpus in slowed for gpu in gpus for point in gpu.usage)
        reasons = ", ".join(sorted({reason for point in points for reason in point.throttled or ()}))
        found.append(f"The GPU was throttled: by {reasons}, in {count} of {len(given)} launches on it.")
    return tuple(found)
