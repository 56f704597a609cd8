"""From two environments to a confirmed cause: profile, establish the gap, search, and write the fix."""

from envlag.differences import captures
from envlag.differences.changes import Change, Side, changes
from envlag.jobs.concluding import conclude, finish
from envlag.jobs.reports import Finished
from envlag.jobs.why import ranking
from envlag.jobs.why.hunting import Hunting
from envlag.jobs.why.mix_trials import MixTrials
from envlag.jobs.why.search import Gap, Mix, OutOfBudget, establish_gap
from envlag.measure.opening import OpenRun, Options, opened
from envlag.measure.standing import Standing, notes, unequal_work
from envlag.model.explanation import Explanation
from envlag.model.matrix import Matrix
from envlag.model.progress import Progress
from envlag.model.survey import Profile
from envlag.model.trial import Purpose
from envlag.model.verdict import Comparison
from envlag.render.sentences import describe, format_ratio
from envlag.store.runs import RunFolder

BUDGET_SPENT = "The budget was spent. Continue with `--resume` and a larger `--budget`."


def why(subject: Matrix | RunFolder, options: Options, progress: Progress) -> Finished:
    with opened("why", subject, options, progress) as current:
        preparation = current.preparation
        with preparation.runtimes.builder.mixing() as mixer:
            inquiry = _Inquiry(current, MixTrials(current, mixer, progress), progress)
            try:
                explanation = inquiry.explain()
            except (KeyboardInterrupt, OutOfBudget) as stop:
                inquiry.trials.interrupted |= isinstance(stop, KeyboardInterrupt)
                explanation = inquiry.stopped("The run was cut short before the search could begin.")
            return inquiry.finish(explanation)


class _Inquiry:
    def __init__(self, current: OpenRun, trials: MixTrials, progress: Progress) -> None:
        self.current, self.trials, self.progress = current, trials, progress
        self.fast, self.slow = (cell.name for cell in current.plan.matrix.cells)
        self.gap: Gap | None = None
        self.notices = trials.notices

    def explain(self) -> Explanation:
        preparation = self.current.preparation
        if not preparation.failed and self._identical():
            return Explanation(
                outcome="no_gap", reason=f"{self.fast} and {self.slow} are identical: nothing to search."
            )
        preparation.build()
        if preparation.failed:
            return self.stopped(f"{preparation.failed[0].name} did not build, so there was no search.")
        evidence = [self._evidence(cell) for cell in (self.fast, self.slow)]
        if refusal := self._refusal() or self._measure_gap() or self._refusal():
            if not self.trials.cut_short:
                return refusal
            leads = ranking.rank(self._changes(), evidence[0], evidence[1])
            return refusal.model_copy(update={"suspects": tuple(lead.difference for lead in leads)})
        assert self.gap
        return Hunting(
            self.current, self.trials, self.progress, self.gap, (evidence[0], evidence[1])
        ).explain()

    def stopped(self, reason: str) -> Explanation:
        return Explanation(outcome="inconclusive", reason=reason)

    def finish(self, explanation: Explanation) -> Finished:
        current, plan = self.current, self.current.plan
        # A profiled launch that failed was launched again plainly, and a mix may fail without blame.
        own = [t for t in current.launcher.trials if t.purpose in ("warmup", "sample")]
        cells = {plan.matrix.scenarios[0].name: [self.fast, self.slow]}
        result = conclude(plan, current.preparation.locks, cells, own)
        explanation = captures.with_hosts(explanation, *plan.matrix.cells)
        count = explanation.differences or len(result.differences.get(self.slow, ()))
        found = {
            "gap": self.gap and self.gap.verdict,
            "differences": count,
            "mixes": tuple(self.trials.tried.values()),
        }
        if self.trials.cut_short and not self.trials.interrupted:
            self.notices.append(BUDGET_SPENT)
        update = {
            "explanation": explanation.model_copy(update=found),
            "comparisons": tuple(filter(None, [self._comparison()])),
            "notices": (*result.notices, *self.notices),
        }
        return finish(current, result.model_copy(update=update), not self.trials.interrupted)

    def _changes(self) -> list[Change]:
        locks = self.current.preparation.locks
        return changes(*(Side(cell.environment, locks[cell.name]) for cell in self.current.plan.matrix.cells))

    def _identical(self) -> bool:
        preparation = self.current.preparation
        contents = {ready.place.content for ready in preparation.ready.values()}
        same_image = len(preparation.ready) == 2 and len(contents) == 1 and None not in contents
        return all(change.difference.kind == "base" and same_image for change in self._changes())

    def _evidence(self, cell: str) -> ranking.Evidence:
        """The profiled launch is the side's warm-up too."""
        trial = self.trials.side(cell, "profile")
        profile = self.current.folder.profile(trial) or Profile()
        if trial.outcome.ending != "done":
            trial, profile = self.trials.side(cell, "warmup"), Profile(missing="the profiled launch failed")
        if profile.missing and trial.outcome.ending == "done":
            self.notices.append(
                f"There is no profile of {cell} ({profile.missing}), so the search had fewer leads."
            )
        return ranking.Evidence(self.current.preparation.surveys[cell], profile, trial.outcome)

    def _standing(self) -> Standing:
        trials = [t for t in self.current.launcher.trials if t.purpose in ("warmup", "sample")]
        return Standing(
            self.current.plan, self.current.plan.matrix.scenarios[0].name, [self.fast, self.slow], trials
        )

    def _refusal(self) -> Explanation | None:
        if failed := self._standing().failed:
            return self.stopped(f"The script fails in {' and in '.join(failed)}, so there was no search.")
        last = {t.cell: t for t in self.current.launcher.trials if t.outcome.ending == "done"}
        if work := unequal_work(self._standing().paired(self.slow) or [(last[self.fast], last[self.slow])]):
            return self.stopped(
                f"The sides did different amounts of work, {work[0]:g} units in {self.fast} and"
                f" {work[1]:g} in {self.slow}, so there was no search. Make them do the same."
            )
        return None

    def _measure_gap(self) -> Explanation | None:
        """The answer, where there is no gap to explain."""
        plan = self.current.plan

        def launch(mix: Mix, purpose: Purpose) -> float | None:
            return self.trials.cost(self.trials.side(self.slow if mix else self.fast, purpose))

        gap = self.gap = establish_gap(launch, Mix({"everything"}), min_gap=plan.min_gap, seed=plan.seed)
        if gap.status == "gap" and (comparison := self._comparison()):
            self.progress.say(describe(comparison))
            return None
        if gap.status == "reversed":
            reason = "The sides are the wrong way round. Swap `--fast` and `--slow`."
            return Explanation(outcome="no_gap", reason=reason)
        if gap.status == "no_gap":
            reason = f"A gap of {format_ratio(plan.min_gap)} is ruled out, so there is nothing to explain."
            return Explanation(outcome="no_gap", reason=reason)
        return self._refusal() or self.stopped(gap.reason)

    def _comparison(self) -> Comparison | None:
        if not self.gap or not self.gap.verdict:
            return None
        standing = self._standing()
        return Comparison(
            scenario=standing.scenario,
            metric=self.current.plan.metric,
            baseline=self.fast,
            candidate=self.slow,
            verdict=self.gap.verdict,
            notes=notes(standing.paired(self.slow)),
        )
