"""The part of `why` that follows a gap: rank the differences, search, find the release, write the fix."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

from envlag.config.environments import dump_environment
from envlag.differences.changes import Side, changes
from envlag.differences.mixes import Mixes
from envlag.jobs.why import coupling, fix, ranking, replicas
from envlag.jobs.why.mix_trials import MixTrials
from envlag.jobs.why.releases import ReleaseSearch
from envlag.jobs.why.search import Gap, Hunt, Mix, establish_gap, hunt
from envlag.measure.opening import OpenRun
from envlag.model.difference import Difference
from envlag.model.errors import BuildFailed, Unsolvable
from envlag.model.explanation import Cause, Check, Explanation, Releases
from envlag.model.progress import Progress
from envlag.model.trial import Purpose
from envlag.render.sentences import count

FIX_FILE = "fix.yaml"
_FAITHFUL = 0.6  # the share of the gap that rebuilt sides must show, allowing for a few rounds' noise
_NEAR_ENOUGH = 0.85


class Hunting:
    def __init__(
        self,
        current: OpenRun,
        trials: MixTrials,
        progress: Progress,
        gap: Gap,
        evidence: tuple[ranking.Evidence, ranking.Evidence],
    ) -> None:
        self.current, self.trials, self.progress = current, trials, progress
        self.gap, self.evidence = gap, evidence
        self.names = current.plan.matrix.cells[0].name, current.plan.matrix.cells[1].name
        self.unswappable: tuple[str, ...] = ()
        self.rebuilt = False

    def explain(self) -> Explanation:
        try:
            self.mixes = self._mixes()
            leads = ranking.rank(list(self.mixes.changes.values()), *self.evidence)
            with self.progress.step("Reading what each package needs", quiet=True):
                edges = coupling.edges(self.mixes, (self.evidence[0].survey, self.evidence[1].survey))
        except (Unsolvable, BuildFailed) as error:
            return Explanation(outcome="inconclusive", reason=f"No mix could be made. {error.what}")
        self.groups = coupling.group([lead.difference.key for lead in leads], edges)
        known = Explanation(
            outcome="inconclusive",
            differences=len(leads),
            unswappable=self.unswappable,
            leads=tuple(lead for lead in leads if lead.reasons),
        )
        shown = self._gap_of_copies() if self.rebuilt else 1.0
        if isinstance(shown, str):
            return known.model_copy(update={"reason": shown})
        self.progress.say(f"Searching {count(len(leads), 'difference')} ...")
        seed = self.current.plan.seed
        found = hunt(self._launch, self.gap, list(self.groups.members), self.groups.requires, seed=seed)
        suspects = self._differences(key for lead in found.suspects for key in self.groups.members[lead])
        known = known.model_copy(update={"suspects": suspects, "reason": found.reason})
        if artefacts := [cause.key for cause in found.causes if self._only_in_copies(cause.key)]:
            reason = (
                f"In the rebuilt copies the gap comes from {self._difference(artefacts[0])}. The originals"
                " take that library from their system, which cannot be swapped."
            )
            return known.model_copy(update={"reason": reason})
        return known.model_copy(update=self._found(found, shown)) if found.outcome == "found" else known

    def _mixes(self) -> Mixes:
        preparation, cells = self.current.preparation, self.current.plan.matrix.cells
        fast, slow = (Side(cell.environment, preparation.locks[cell.name]) for cell in cells)
        for side in (fast, slow):
            if not side.environment.existing:
                self.trials.mixer.start_from(side.lock, side.environment)
        found = changes(fast, slow)
        self.originals = {change.difference.key: change.difference for change in found}
        if fast.environment.existing == slow.environment.existing:
            # One image can show other packages under other variables, but only the variables can be swapped.
            return Mixes(fast, slow, [c for c in found if not (c.slots and fast.environment.existing)])
        profiles = self.evidence[0].profile, self.evidence[1].profile
        self.unswappable = replicas.system_libraries(self.names, profiles)
        variables = [preparation.ready[name].place.variables for name in self.names]
        if not any(c.slots for c in found) and replicas.portable(variables[0]) == replicas.portable(
            variables[1]
        ):
            local = (replicas.direct_installs(name, preparation.surveys[name]) for name in self.names)
            self.unswappable = (*chain(*local), *self.unswappable)
            return Mixes(fast, slow, found)
        with self.progress.step("Looking up the installed packages"):
            copies = [
                replicas.replica(name, side, preparation.surveys[name], own)
                for name, side, own in zip(self.names, (fast, slow), variables, strict=True)
            ]
        self.rebuilt = True
        self.unswappable = (*copies[0].left_out, *copies[1].left_out, *self.unswappable)
        return Mixes(copies[0].side, copies[1].side, changes(copies[0].side, copies[1].side))

    def _gap_of_copies(self) -> float | str:
        """The share of the gap that they show, or why they cannot be searched."""
        plan, elsewhere = self.current.plan, "so it lies in something that cannot be swapped."
        if not self.mixes.changes:
            return f"Their package lists give identical copies, yet there is a gap, {elsewhere}"
        gap = establish_gap(
            lambda mix, _: self._launch(mix, "search"),
            Mix(self.groups.members),
            min_gap=plan.min_gap,
            seed=plan.seed,
        )
        if gap.status == "inconclusive":
            problem = next((mix.problem for mix in self.trials.tried.values() if mix.problem), "")
            return f"The sides were rebuilt from their package lists. {gap.reason} {problem}".strip()
        assert gap.verdict and self.gap.verdict
        share = (gap.verdict.ratio - 1) / (self.gap.verdict.ratio - 1)
        if gap.status != "gap" or share < _FAITHFUL:
            return f"Rebuilt from their package lists the two sides lose the gap, or much of it, {elsewhere}"
        self.gap = gap
        return 1.0 if share >= _NEAR_ENOUGH else share

    def _cell(self, groups: Mix) -> str:
        if not self.rebuilt and len(groups) in (0, len(self.groups.members)):
            return self.names[bool(groups)]
        return self.trials.name(self.groups.expand(groups))

    def _launch(self, groups: Mix, purpose: Purpose) -> float | None:
        if (cell := self._cell(groups)) in self.names:
            return self.trials.cost(self.trials.side(cell, purpose))
        taken = self.groups.expand(groups)
        return self.trials.mix(taken, purpose, partial(self.mixes.mix, taken))

    def _differences(self, keys: Iterable[str]) -> tuple[Difference, ...]:
        return tuple(self._difference(key) for key in keys if not self._only_in_copies(key))

    def _difference(self, key: str) -> Difference:
        """As the user's two sides have it, which a copy's nearest Python may not."""
        own = self.mixes.changes[key].difference
        return self.originals.get(key, own) if own.kind == "python" else own

    def _only_in_copies(self, key: str) -> bool:
        """The libraries that came with the Python of a copy."""
        return key.startswith("package:") and key not in self.originals

    def _found(self, found: Hunt, shown: float) -> dict[str, object]:
        members = self.groups.members
        causes = tuple(
            Cause(
                difference=self._difference(cause.key),
                share=cause.share * shown,
                coupled=self._differences(members[cause.key][1:]),
                carried=self._differences(key for group in cause.carries for key in members[group]),
                only_with=self._differences(cause.only_with),
                releases=self._releases_unless_stopped(found, cause.key),
            )
            for cause in found.causes
        )
        checks = tuple(
            Check(
                role=arm.role,
                cause=self._difference(arm.key) if arm.key else None,
                cell=self._cell(arm.mix),
                ratio=arm.ratio,
                rounds=arm.rounds,
            )
            for arm in found.arms
        )
        kept = next(arm.mix for arm in found.arms if arm.role == "slow_without")
        undone = [key for group, keys in members.items() if group not in kept for key in keys]
        original, written = self.current.plan.matrix.cells[1].environment, None
        with self.trials.interruptible(), self.progress.step("Writing the fix", quiet=True):
            fixed, faithful = fix.environment(self.mixes, undone, original)
            self.current.folder.write_text(FIX_FILE, dump_environment(fixed))
            written = FIX_FILE
            if not faithful:
                self.trials.notices.append(
                    f"{FIX_FILE} does not resolve to exactly the confirmed mix. Check it with `compare`."
                )
        return {
            "outcome": "found",
            "causes": causes,
            "explained": found.explained * shown,
            "checks": checks,
            "commands": fix.commands(self.mixes, undone, has_conda=bool(self.evidence[1].survey.conda)),
            "fix": written,
        }

    def _releases_unless_stopped(self, found: Hunt, key: str) -> Releases | None:
        search = ReleaseSearch(self.trials, self.mixes, self.groups, self.gap, self._launch)
        with self.trials.interruptible():
            return search.of(found, key)
        return None
