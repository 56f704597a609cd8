"""What a cell's night leaves for the next ones. Pure, and given the state as it is when the night ends."""

from envlag.model.nightly import CellOutcome, Latest, NightPlan


def remembered(before: Latest | None, plan: NightPlan, outcome: CellOutcome, folder: str) -> Latest:
    """Other nightlies may have written `before` since this one began. `folder` is the name of its own."""
    own = Latest(started=plan.started, day=plan.day, tonight=outcome.tonight)
    if before and own.is_replay and not before.is_replay:
        return before.model_copy(update={"replayed": outcome.tonight})
    before = before or own
    newest = before if before.started > plan.started else own
    # A file that does not say which metrics were measured speaks for all of them.
    last = before.measured.get(plan.metric) if before.measured else before.started
    if last and last > plan.started:
        return before
    found = [
        each.model_copy(update={"night": each.night or folder})
        for each in outcome.known
        if each.metric == plan.metric
    ]
    # A night says nothing about another metric, or about what was first seen after the day that it replays.
    kept = [each for each in before.known if each.metric != plan.metric or each.since > plan.day]
    known = tuple({(each.scenario, each.metric): each for each in (*found, *kept)}.values())
    measured = before.measured | {plan.metric: plan.started}
    return newest.model_copy(update={"known": known, "measured": measured})
