"""Whether two launches did the same work, from how they ended and what they printed.

A script that quits early looks fast. One odd line proves nothing, since libraries warn and log as they
like. So a launch is only said to have done less where its count of steps or items stops short, where
it lacks the other's closing lines, or where it says that it gave up.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import geometric_mean, median

from envlag.model.run import Plan
from envlag.model.trial import PrintedLine, Trial

_MOST_KINDS, _LONGEST, _QUOTED = 150, 200, 80
_CLOSING_LINES = 3
_SAME_WORK = 1.05
_FEWER, _FAR_FEWER = 0.9, 2 / 3
_QUICKER, _FAR_QUICKER = 1.1, 5


def _any(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{words})(?![a-z])", re.IGNORECASE)


# Colours, and what Python says of an error in clearing up.
_UNSAID = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|Exception ignored.*\nTraceback.*\n(?: .*\n)*.*")
# Times of day, paths, addresses and ids differ between launches that do the same.
_INCIDENTAL = re.compile(
    r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?|\d{4}-\d\d-\d\d|(?<![\w/])/[^\s/:]+/[^\s:]*|0x[0-9a-f]+|pid=\d+"
    r"|\b(?=[a-f-]{0,9}\d)(?=[\d-]{0,9}[a-f])[0-9a-f-]{8,}\b|\b(?i:worker|rank|thread|checkpoint)[ #]+\d+"
)
_MEASURE = re.compile(r"(?<=[\d?]) ?(?:\w+/\w+|[nuµm]?s|sec(?:ond)?s?|min(?:ute)?s?|h|[kmg]i?b?)(?![a-z])")
_WORD = re.compile(r"[^\W\d_]+")
_WHOLE = re.compile(r"(?<![\d.,])(?:\d{1,3}(?:,\d{3})+|\d{1,15})(?![.,]?\d)")
_CHATTER = re.compile(
    r"Warning\b|^\W*(?i:warn|debug|trace\b|verbose|note\b|hint\b|deprecat)|\b(?:WARN|DEBUG|TRACE\b)"
    r"|^[IWE]\d{4} |: [IWE] \S+:\d+\]|^(?:wandb:|lib\w+ error|Fontconfig |ALSA )"
)
_LOGGED = re.compile(r"\bINFO\b|^\W*(?i:info|log)\b")
_UNITS = (
    "(?:time)?steps?|epochs?|it|iters?|iterations?|episodes?|batch(?:es)?|rounds?|trials?|updates?|folds?"
    "|generations?|samples?|items?|rows?|records?|files?|frames?|chunks?|images?|tokens?|examples?|tests?"
    "|tasks?|jobs?|games?|pass(?:es|ed)?"
)
_DONE = _any(
    "done|finished|completed?|processed|trained|evaluated|success(?:ful(?:ly)?)?|ok|ran|passed|saved|wrote"
)
_RESULT = _any("results?|final|checksum|accuracy|score|answer")
_TOTAL = _any("total|sum")
_WORK = _any(f"{_UNITS}|ep|progress|processing|train(?:ing)?|loss|reward|(?<=% )(?:complete|done)")
_SIZE = _any("loaded|read|found|generated|(?:training|running) for")
_AMOUNT = re.compile(
    rf"({_WHOLE.pattern}) (?:{_UNITS})\b(?! ?(?:/|per\b))|\b(?:{_UNITS})\b ?[=:] ?({_WHOLE.pattern})"
)
_GIVES_UP = _any(
    r"skip(?:ping|ped)?|nothing to \w+|abort(?:ing|ed)?|giv(?:ing|e) up"
    "|exiting|quitting|bailing|stopping early"
)
_TROUBLE = _any(
    r"\w*error(?![ =:]+-?\d*\.\d)|\w*exception|traceback|fail(?:ed|ure)?|could ?n[o']t|can ?not|can't"
    r"|unable|missing|unavailable|please install|requires|^usage"
    r"|not (?:found|installed|available|supported)|unsupported|no (?:such|module|data|backend|input)"
)
_CARRIES_ON = _any("fall(?:ing|s)? ?back|instead|continuing|retrying|ignor(?:ed|ing)|(?<=[,;.-] )using")
_EXCUSE = _any("already|up.to.date|dry.run|disabled|without")
_DISPLAY = _any("tqdm|progress ?bars?|logging|telemetry|wandb|tensorboard")


def printed(log: str) -> tuple[PrintedLine, ...]:
    """The kinds of line in a log, in the order in which each was last seen."""
    kinds: dict[tuple[str, ...], tuple[str, str, int]] = {}
    quoting = False
    for line in _UNSAID.sub("", log).splitlines():
        # A warning and a traceback quote the source, indented.
        if (quoting and line.startswith(" ")) or not (line := line.strip()[:_LONGEST]):
            continue
        quoting = "Warning: " in line or line.startswith("Traceback")
        first, _, count = kinds.pop(words := _words(line), (line, "", 0))
        kinds[words] = first, line, count + 1
    kept = [PrintedLine(last=last, first=first, count=count) for first, last, count in kinds.values()]
    # Where there are too many, chatter goes first, and steps and closing lines last.
    ranks = [(not _CHATTER.search(line.last), _is_progress(line) or _is_closing(line)) for line in kept]
    worth = sorted(range(len(kept)), key=ranks.__getitem__)
    return tuple(kept[at] for at in sorted(worth[-_MOST_KINDS:]))


@dataclass(frozen=True)
class Sign:
    """That one launch did less than another. It is a clause that names both."""

    text: str
    sure: bool
    lesser: str = ""
    """The cell that did, where rounds were weighed."""


def steps(lines: Sequence[PrintedLine]) -> Iterator[tuple[tuple[str, ...], int]]:
    """The words of each kind of line that repeats with other numbers, and how often it does."""
    own = (line for line in lines if line.first != line.last and not _CHATTER.search(line.last))
    return ((_words(line.last), line.count) for line in own)


def is_vouched_for(plan: Plan, scenario: str) -> bool:
    return plan.same_work or any(each.same_work for each in plan.matrix.scenarios if each.name == scenario)


def other_units(one: Trial, other: Trial) -> str:
    """Why their costs cannot be divided, if they cannot. No flag overrules this."""
    if not (mismatch := one.outcome.mismatch(other.outcome)):
        return ""
    plain, phased = sorted((one, other), key=lambda trial: bool(trial.outcome.work))
    if phased.outcome.work and not plain.outcome.work:
        return (
            f"{plain.cell} reported no phase with work done, so its cost is in seconds,"
            f" and {phased.cell}'s is in {phased.outcome.unit}"
        )
    return f"of {one.cell} and {other.cell}, {mismatch}"


def reported_work(pairs: Sequence[tuple[Trial, Trial]]) -> tuple[float, float] | None:
    """Each side's usual amount of work in its phases, where they differ."""
    known = [(a.outcome.work, b.outcome.work) for a, b in pairs if a.outcome.work and b.outcome.work]
    if not known:
        return None
    before, after = (median(side) for side in zip(*known, strict=True))
    return (before, after) if max(before, after) > _SAME_WORK * min(before, after) else None


def unequal(pairs: Sequence[tuple[Trial, Trial]]) -> Sign | None:
    """What at least half of the rounds show. It is only sure where it would flatter the quicker side."""
    found = []
    for ordered in (pairs, [(b, a) for a, b in pairs]):
        seen = [each for pair in ordered if (each := evidence(*pair))]
        if seen and 2 * len(seen) >= len(pairs):
            sure = [each for each in seen if each.sure]
            is_sure = 2 * len(sure) >= len(pairs) > 1 and _is_quicker(ordered)
            found.append((is_sure, len(sure), (sure or seen)[-1].text, ordered[0][0].cell))
    return Sign(max(found)[2], max(found)[0], max(found)[3]) if found else None


def less_work(plan: Plan, trial: Trial, others: Sequence[Trial]) -> str:
    """As `less_than_all`, but a user who vouches for the work is believed."""
    return (
        other_units(trial, others[0])
        if is_vouched_for(plan, trial.scenario)
        else less_than_all(trial, others)
    )


def less_than_all(trial: Trial, others: Sequence[Trial]) -> str:
    """For a mix or a setting, which may print as any of the others does. They all did the whole work."""
    if clash := other_units(trial, others[0]):
        return clash
    seen = [evidence(trial, other) for other in others]
    if not any(_is_quicker([(trial, other)]) for other in others):
        return ""
    if all(each and each.sure for each in seen) and seen[0]:
        return seen[0].text
    # The steps and the ending that every other side has are no noise.
    tails = [
        {_words(line.last): line for line in (*_missed(trial, other), *_tail(trial, other))}
        for other in others
    ]
    shared = [line for words, line in tails[0].items() if all(words in tail for tail in tails)]
    return f"{trial.cell} never printed {_quote(shared[-1].last)}" if shared and len(others) > 1 else ""


def evidence(it: Trial, other: Trial) -> Sign | None:
    """That `it` did less than `other`."""
    if it.printed is None or other.printed is None or it.outcome.exit_code is None:
        return None  # nothing is known, or it ran until envlag ended it
    return max(_signs(it, other), key=lambda each: each.sure, default=None)


def _signs(it: Trial, other: Trial) -> Iterator[Sign]:
    ours, theirs = _kinds(it), _kinds(other)
    # A cost for each unit of work holds however many units were done.
    is_total = it.outcome.unit in ("s", "cost") and other.outcome.exit_code is not None
    for words, line in ours.items():
        if (
            words in theirs
            and not _CHATTER.search(line.last)
            and (short := _falls_short(line, theirs[words]))
        ):
            text = f"{it.cell} ended at {_quote(line.last)}, and {other.cell} at {_quote(theirs[words].last)}"
            if short.sure or _tail(it, other) or len(ours) == 1:
                yield Sign(text, short.sure and is_total)

    tail, missed = _tail(it, other), _missed(it, other)
    lacks = f", and never printed {_quote(missed[-1].last)} as {other.cell} did" if missed else ""
    has_ending = any(words in theirs and _is_closing(line) for words, line in ours.items())
    # What the other said before the steps that both took is about setting up.
    stepped = [at for at, (words, line) in enumerate(theirs.items()) if words in ours and _is_progress(line)]
    later = [line for line in list(theirs.values())[max(stepped, default=0) :] if line in missed]
    own = [line.last for line in _unmatched(it, other) if not _DISPLAY.search(line.last)]
    last_words = [line.last for line in _tail(other, it, chatter=True)]
    for text in reversed(own):
        gives_up, trouble, is_plain = _GIVES_UP.search(text), _TROUBLE.search(text), not _CHATTER.search(text)
        is_last = text in last_words and not has_ending
        has_stopped = (gives_up or trouble) and (
            (later and (is_plain or is_last))
            or (gives_up and (missed or (is_last and tail)))
            or (is_plain and (is_last or (gives_up and trouble)))
        )
        is_excused = is_plain and _EXCUSE.search(text) and any(map(_is_progress, later))
        if is_excused or (has_stopped and not _CARRIES_ON.search(text)):
            yield Sign(f"{it.cell} printed {_quote(text)}{lacks}", True)

    if it.outcome.exit_at and other.outcome.exit_at not in (None, it.outcome.exit_at):
        is_silent = not any(
            words in theirs and not _CHATTER.search(each.last) for words, each in ours.items()
        )
        if missed or tail or is_silent:
            yield Sign(f"{it.cell} exited at {it.outcome.exit_at}, where {other.cell} went on{lacks}", True)
    if modules := sorted(set(it.outcome.missing_imports) - set(other.outcome.missing_imports)):
        needed = [module for module in modules if not _DISPLAY.search(module)]
        # A line that names the module only says that it is there.
        unsaid = [line for line in tail if not any(each in line.last.lower() for each in modules)]
        is_short = missed or (unsaid and not stepped and not has_ending)
        yield Sign(
            f"only {it.cell} could not import {(needed or modules)[0]}{lacks}", bool(needed and is_short)
        )
    if plain := [line for line in tail if not _LOGGED.search(line.last)]:
        unfinished = [line for line in plain if _is_progress(line) and not has_ending]
        unfinished += filter(_is_closing, plain[-_CLOSING_LINES:])
        if unfinished or not ours.keys() & theirs.keys():
            text = f"{it.cell} never printed {_quote((unfinished or plain)[-1].last)}, as {other.cell} did"
            yield Sign(text, bool(unfinished))
    # Steps alone may be a verbose log, unless most of the time and every result went with them.
    has_result = any(words in theirs and _RESULT.search(line.last) for words, line in ours.items())
    is_idle = not stepped and not has_result and _is_quicker([(it, other)], _FAR_QUICKER)
    for line in reversed(later):
        is_result = bool(stepped and _is_closing(line) and _RESULT.search(line.last))
        if is_result or (_is_progress(line) and not _LOGGED.search(line.last)):
            yield Sign(
                f"{it.cell} never printed {_quote(line.last)}, as {other.cell} did", is_result or is_idle
            )


def _falls_short(line: PrintedLine, whole: PrintedLine) -> Sign | None:
    """A counter that takes the same strides and stops sooner, or a far smaller amount in a summary."""
    is_work = bool(_WORK.search(line.last)) or not _words(line.last)
    columns = zip(*map(_counts, (line.first, line.last, whole.first, whole.last)), strict=False)
    for first, last, whole_first, whole_last in columns:
        strides = (last - first) * (whole.count - 1) == (whole_last - first) * (line.count - 1)
        if first == whole_first <= last < whole_last and strides and line.count <= _FEWER * whole.count:
            return Sign("", is_work)
    bars = [re.search(r"(\d+)/(\d+) \[", each.last) for each in (line, whole)]
    if bars[0] and bars[1] and int(bars[0][1]) <= _FEWER * int(bars[1][1]) and bars[1][1] == bars[1][2]:
        return Sign("", True)
    if line.count == whole.count == 1 and (_is_closing(line) or _SIZE.search(line.last)):
        amounts = ([_counts("".join(m))[0] for m in _AMOUNT.findall(each.last)] for each in (line, whole))
        if any(ours < _FAR_FEWER * theirs for ours, theirs in zip(*amounts, strict=False)):
            return Sign("", True)
    return None


def _tail(it: Trial, other: Trial, chatter: bool = False) -> list[PrintedLine]:
    """What `other` went on to print after the last thing that both did."""
    unmatched, tail = _unmatched(other, it), []
    for line in reversed(other.printed or ()):
        if is_chatter := _CHATTER.search(line.last):
            tail += [line] * (chatter and line in unmatched)
        elif line in unmatched:
            tail.append(line)
        if not is_chatter and line not in unmatched:
            break
    return tail[::-1]


def _missed(it: Trial, other: Trial) -> list[PrintedLine]:
    """The other's steps and closing lines that `it` lacks."""
    lacking = (line for line in _unmatched(other, it) if not _CHATTER.search(line.last))
    return [line for line in lacking if _is_progress(line) or _is_closing(line)]


def _unmatched(one: Trial, other: Trial) -> list[PrintedLine]:
    """Its lines that the other has nothing like. `backend: numpy` is like `backend: numba`."""
    ours, theirs = _kinds(one), _kinds(other)
    spare = [(set(words), line) for words, line in theirs.items() if words not in ours]

    def is_like(words: set[str], line: PrintedLine, others: set[str], rival: PrintedLine) -> bool:
        alarming = [bool(_GIVES_UP.search(each.last) or _TROUBLE.search(each.last)) for each in (line, rival)]
        # A closing line may go on with a run's name, a date or a generated text.
        end_alike = (
            _is_closing(line) and _is_closing(rival) and _words(line.last)[:1] == _words(rival.last)[:1]
        )
        end_alike = end_alike and not _LOGGED.search(line.last)
        return alarming[0] == alarming[1] and (
            end_alike or 2 * len(words & others) >= max(len(words), len(others))
        )

    return [
        line
        for words, line in ours.items()
        if words not in theirs and not any(is_like(set(words), line, *each) for each in spare)
    ]


def _kinds(trial: Trial) -> dict[tuple[str, ...], PrintedLine]:
    return {_words(line.last): line for line in trial.printed or ()}


def _is_progress(line: PrintedLine) -> bool:
    return line.count > 1 and _counts(line.first) != _counts(line.last) and bool(_WORK.search(line.last))


def _is_closing(line: PrintedLine) -> bool:
    return line.count == 1 and any(each.search(line.last) for each in (_DONE, _RESULT, _TOTAL))


def _is_quicker(pairs: Sequence[tuple[Trial, Trial]], times: float = _QUICKER) -> bool:
    """Whether the first of each pair is, by the clock or by its cost."""
    figures = [((a.outcome.wall, b.outcome.wall), (a.outcome.cost, b.outcome.cost)) for a, b in pairs]
    ratios = (
        [theirs / ours for ours, theirs in each if ours and theirs] for each in zip(*figures, strict=True)
    )
    return any(each and geometric_mean(each) > times for each in ratios)


@lru_cache(maxsize=4096)
def _words(line: str) -> tuple[str, ...]:
    """They say what kind of line it is. A number's unit does not, since it changes with the speed."""
    return tuple(_WORD.findall(_MEASURE.sub("", _INCIDENTAL.sub("", line).lower())))


def _counts(line: str) -> list[int]:
    return [int(text.replace(",", "")) for text in _WHOLE.findall(_INCIDENTAL.sub("", line))]


def _quote(line: str) -> str:
    return f'"{line[:_QUOTED]}{"..." * (len(line) > _QUOTED)}"'
