"""From the trials of `advise` to its answer. They alone decide it, so a killed run has one too."""

import math
from collections import Counter
from collections.abc import Sequence

from envlag.config.environments import dump_environment
from envlag.jobs.advise import applying
from envlag.jobs.advise.search import Launch, Point, Search, grid
from envlag.measure.standing import Standing, disturbances
from envlag.model.advice import Advice, Space, Tried, Value
from envlag.model.run import Plan, Result
from envlag.model.secrets import masked_param
from envlag.model.trial import Trial
from envlag.model.verdict import Comparison
from envlag.render.sentences import count
from envlag.store import formats
from envlag.store.runs import RunFolder

SPACE_FILE, ADVISED_FILE = "space.json", "advised.yaml"
_RESUME = "Continue with `--resume` and a larger `--budget`."


def stored_space(folder: RunFolder) -> Space | None:
    file = folder.path / SPACE_FILE
    return formats.read(Space, file) if file.exists() else None


def forgiving(plan: Plan, trials: Sequence[Trial]) -> list[Trial]:
    """Without the starting point's failures. Each ends the run, and resuming gives it another go."""
    start = plan.matrix.cells[0].name
    return [trial for trial in trials if trial.cell != start or cost_of(plan, trial)]


def search_so_far(plan: Plan, space: Space, trials: Sequence[Trial]) -> Search:
    points = {name_of(plan, space, point): point for point in grid(space.settings)}
    launches = [
        Launch(points[trial.cell], trial.round, cost_of(plan, trial))
        for trial in trials
        if trial.cell in points and (trial.purpose != "warmup" or trial.outcome.ending != "done")
    ]
    return Search(space.settings, plan.margin, launches)


def name_of(plan: Plan, space: Space, point: Point) -> str:
    return applying.cell_name(space.settings, point, plan.matrix.cells[0].name)


def cost_of(plan: Plan, trial: Trial) -> float | None:
    return trial.outcome.value(plan.metric) or None


def advised(plan: Plan, folder: RunFolder, trials: Sequence[Trial], result: Result) -> Result:
    """Adds the advice to `result`, which covers the starting point, and writes the environment file."""
    space = stored_space(folder) or Space(settings=())
    start = plan.matrix.cells[0].name
    trials = [*forgiving(plan, trials[:-1]), *trials[-1:]]
    search = search_so_far(plan, space, trials)
    if search.start not in search.failed:
        unforgiven = tuple(each for each in result.failed if not (each.cell == start and each.scenario))
        result = result.model_copy(update={"failed": unforgiven})
    winner = search.winner()
    compared = _comparisons(plan, space, trials, search, winner) if winner else []
    unfinished = search.next_point() is not None
    notices = [] if compared else list(disturbances([trial.outcome for trial in trials]))
    (folder.path / ADVISED_FILE).unlink(missing_ok=True)  # a resumed run may conclude otherwise
    if winner and search.advised():
        advice = _change(plan, folder, space, winner)
        if unfinished and result.complete:
            notices.append(f"The budget ended the search early, so it may have missed better. {_RESUME}")
    elif result.failed or search.start in search.failed:
        ran = any(launch.cost for launch in search.launches)
        ending = "ran, and then failed. `--resume` tries it again." if ran else "does not run."
        advice = Advice(outcome="inconclusive", reason=f"The starting point {ending}")
    else:
        advice = _no_change(plan, space, search, unfinished, result.complete)
    tried = _tried(plan, space, search, trials)
    advice = advice.model_copy(update={"space": _without_secrets(space), "tried": tried})
    return result.model_copy(
        update={
            "advice": advice,
            "comparisons": tuple(each for each in compared if each.metric == plan.metric),
            "also_compared": tuple(each for each in compared if each.metric != plan.metric),
            "notices": (*result.notices, *notices),
        }
    )


def _without_secrets(space: Space) -> Space:
    """The result is shared, and the run's own copy of the space is not."""

    def shown(value: Value) -> Value:
        return value.model_copy(update={"sets": masked_param("", dict(value.sets))})

    settings = (each.model_copy(update={"values": tuple(map(shown, each.values))}) for each in space.settings)
    return space.model_copy(update={"settings": tuple(settings)})


def _comparisons(
    plan: Plan, space: Space, trials: Sequence[Trial], search: Search, winner: Point
) -> list[Comparison]:
    cells = [name_of(plan, space, point) for point in (search.start, winner)]
    standing = Standing(plan, plan.matrix.scenarios[0].name, cells, [t for t in trials if t.cell in cells])
    found = (standing.comparison(cells[1], metric) for metric in (plan.metric, *standing.other_metrics()))
    return [
        each.model_copy(update={"verdict": search.verdict(winner)}) if each.metric == plan.metric else each
        for each in found
        if each
    ]


def _change(plan: Plan, folder: RunFolder, space: Space, winner: Point) -> Advice:
    start = plan.matrix.cells[0].environment
    environment = applying.environment_with(start, applying.sets_of(space.settings, winner))
    if environment != start:
        folder.write_text(ADVISED_FILE, dump_environment(environment))
    return Advice(
        outcome="change",
        changes=applying.changes_of(space.settings, winner),
        commands=applying.commands(space.settings, winner, plan.matrix.scenarios[0]),
        file=ADVISED_FILE if environment != start else None,
    )


def _no_change(plan: Plan, space: Space, search: Search, unfinished: bool, complete: bool) -> Advice:
    margin = f"{plan.margin * 100:g}%"
    cut = f"The budget was spent before {{}}. {_RESUME}" if complete else "The run ended before {}."
    winner = search.winner()
    verdict = winner and search.verdict(winner)
    if winner and search.next_round():
        name = name_of(plan, space, winner)
        return Advice(outcome="inconclusive", reason=cut.replace("{}", f"{name} could be confirmed"))
    if winner and verdict:
        open_ended = verdict.word == "inconclusive" and not search.is_hopeless(winner)
        return Advice(
            outcome="inconclusive" if open_ended or unfinished else "no_change",
            reason=f"{name_of(plan, space, winner)} looked best in the search,"
            f" but fresh trials did not confirm a gain of over {margin}."
            + (f" {cut.replace('{}', 'the search was done')}" if unfinished else ""),
        )
    if unfinished or not complete:
        return Advice(outcome="inconclusive", reason=cut.replace("{}", "the search was done"))
    size = math.prod(len(setting.values) for setting in space.settings)
    if size == 1:
        return Advice(outcome="no_change", reason="There is nothing to vary. Name a setting with `--vary`.")
    others = len(search.ratios()) - 1
    if not others:
        return Advice(outcome="inconclusive", reason="No other combination ran.")
    reason = f"No gain of over {margin} showed in {count(others, 'other combination')}."
    return Advice(outcome="no_change", reason=reason)


def _tried(plan: Plan, space: Space, search: Search, trials: Sequence[Trial]) -> tuple[Tried, ...]:
    failed = search.failed
    ratios = {point: ratio for point, ratio in search.ratios().items() if point not in failed}
    counts = Counter(launch.point for launch in search.launches if launch.round is None)
    problems = {
        trial.cell: f"{_last_words(trial)} Log: trials/{trial.number:04}.log"
        for trial in trials
        if cost_of(plan, trial) is None
    }
    return tuple(
        Tried(
            cell=(cell := name_of(plan, space, point)),
            values=tuple(s.values[n].label for s, n in zip(space.settings, point, strict=True)),
            launches=counts[point],
            ratio=ratios.get(point),
            problem=problems[cell] if point in failed else "",
        )
        for point in (*ratios, *sorted(failed))
    )


def _last_words(trial: Trial) -> str:
    """How it ended, and the last line of its output, which is mostly the error."""
    first, *log = trial.outcome.reason.strip().splitlines() or ["It gave nothing to compare."]
    return f'{first} Its last line: "{log[-1].strip()[:200]}".' if log else first
