"""The last part of `why`: for a package that is a cause, the release that made it slow."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean

from envlag.differences import slots
from envlag.differences.mixes import Mixes
from envlag.jobs.why.coupling import Groups
from envlag.jobs.why.mix_trials import MixTrials
from envlag.jobs.why.search import Gap, Hunt, Mix, first_slow, speed_of
from envlag.jobs.why.versions import Versions, parse
from envlag.model.errors import BuildFailed, Unsolvable
from envlag.model.explanation import Releases
from envlag.model.trial import Purpose


@dataclass(frozen=True)
class ReleaseSearch:
    trials: MixTrials
    mixes: Mixes
    groups: Groups
    gap: Gap
    launch: Callable[[Mix, Purpose], float | None]

    def of(self, found: Hunt, key: str) -> Releases | None:
        change, plan = self.mixes.changes[key], self.trials.current.plan
        slot = min(change.slots, default="")
        packages = [side.slots[slot] for side in (self.mixes.fast, self.mixes.slow) if slot in side.slots]
        ends = [slots.version(package) for package in packages]
        if change.difference.kind != "package" or len({parse(end) for end in ends} - {None}) != 2:
            return None
        # The confirmation has two mixes that differ in this cause alone, and they are the two ends.
        arms = {arm.role: arm for arm in found.arms if arm.key in (None, key)}
        without, holding = (
            (arms["left_out"], arms["fast_with"]) if "left_out" in arms else (arms["fast"], arms["alone"])
        )
        if "alone" in arms and arms["alone"].ratio > holding.ratio / without.ratio:
            without, holding = arms["fast"], arms["alone"]
        unit = geometric_mean(fast for fast, _ in self.gap.pairs)
        costs = unit * without.ratio, unit * holding.ratio
        taken = self.groups.expand(holding.mix)
        bracket = Releases(last_fast=ends[0], first_slow=ends[1], exact=False)
        if any(getattr(package, "origin", "") == "local" for package in packages):
            return bracket
        try:
            versions = Versions(self.mixes, slot, self.mixes.mix(taken))
        except (BuildFailed, Unsolvable):
            return bracket

        def launch(version: str) -> float | None:
            if version in ends:
                return self.launch((without, holding)[ends.index(version)].mix, "release")
            return launch_from_slow_source(version)

        def launch_from_slow_source(version: str) -> float | None:
            release = f"{change.difference.name} {version}"
            return self.trials.mix(taken, "release", partial(versions.mix, version), release)

        # The releases between come from the slow side's source, which may itself be what is slow.
        two_sources = type(packages[0]) is not type(packages[1])
        if two_sources and speed_of(launch_from_slow_source, ends[0], *costs, seed=plan.seed) != "fast":
            return None
        self.trials.progress.say(f"{change.difference} is a cause. Looking for the first slow release ...")
        boundary = first_slow(launch, versions.between(ends[0], ends[1]), *costs, seed=plan.seed)
        newest = versions.published[-1] if plan.newest and versions.published else None
        return Releases(
            last_fast=boundary.last_fast,
            first_slow=boundary.first_slow,
            exact=boundary.exact,
            unusable=boundary.unusable,
            newest=newest,
            newest_speed=speed_of(launch, newest, *costs, seed=plan.seed) if newest else None,
        )
