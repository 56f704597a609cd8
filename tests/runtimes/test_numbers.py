import re

import pytest

from envlag.runtimes.numbers import Pattern, Unreadable

STEPS, TOOK, ANY = r"([\d.]+) steps/s", r"took ([\d.,]+)", r"took (.+)"


def read(pattern, *lines, rate=False, log=""):
    reader = Pattern(pattern, rate)
    kept = [(1, line) for line in lines if re.search(pattern, line) or re.search(reader.nearly, line)]
    return reader.read(kept, log)


def bar(done, seconds_each, elapsed=1, total=10):
    figure = f"{1 / seconds_each:5.2f}it/s" if seconds_each <= 1 else f"{seconds_each:5.2f}s/it"
    return f" 50%|#####     | {done}/{total} [{elapsed // 60:02}:{elapsed % 60:02}<00:02, {figure}, loss=0.5]"


@pytest.mark.parametrize("pattern", [ANY, r"took (\d+)", r"([\d.]+) items", r"took ([\d.]+) items", r"(\d+)"])
@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((f"1{mark}200.5", 1200.5) for mark in ", '_\u00a0\u2009\u202f\u2019"),
        *[("1.200,5", 1200.5), ("1 200,5", 1200.5), ("1,234,567", 1234567), ("1.234.567", 1234567)],
        *[("12,34,567", 1234567), ("1,234", 1234), ("1.234", 1.234), ("1,05", 1.05), ("0,123", 0.123)],
        *[("1234,567", 1234.567), ("1.5e-3", 0.0015), ("1,5E3", 1500)],
        *[("1.2k", 1200), ("1,5 M", 1.5e6), ("2G", 2e9)],
    ],
)
def test_the_whole_number_is_read_whichever_part_is_matched(pattern, text, value):
    printed = read(pattern, f"took {text} items")
    assert (printed.cost, printed.matches, printed.dimension) == (pytest.approx(value), 1, "")


@pytest.mark.parametrize("pattern", [ANY, TOOK, r"took ([\d.]+) ?s$"])
@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[("900 ms", 0.9), ("1.8s", 1.8), ("5 µs", 5e-6), ("5μs", 5e-6), ("5 us", 5e-6), ("70ns", 7e-8)],
        *[("2 min", 120), ("2 minutes", 120), ("1.5 h", 5400), ("3 Seconds", 3), ("1,200 milliseconds", 1.2)],
        *[("1min 30s", 90), ("1m30.5s", 90.5), ("1h 2m 3s", 3723), ("2 minutes and 5 seconds", 125)],
        *[
            ("1:02:03.5", 3723.5),
            ("02:03", 123),
            ("1:30 h", 5400),
            ("1 day, 0:00:01", 86401),
            ("1s 500ms", 1.5),
        ],
    ],
)
def test_times_are_brought_to_seconds(pattern, text, seconds):
    printed = read(pattern, f"took {text}")
    assert (printed.cost, printed.dimension) == (pytest.approx(seconds), "time")


@pytest.mark.parametrize(
    ("pattern", "lines", "cost"),
    [
        (r"elapsed: [\d.]+ m?s", ["elapsed: 900 ms", "elapsed: 1.8 s"], 1.35),
        (r"([\d.]+)s", ["took 1m30.5s"], 90.5),
        (r"([\d.]+)$", ["took 1:02:03.5"], 3723.5),
        (r"([\d.]+) ms", ["step 1: 900 ms", "step 2: 1.5 s", "total 30 s"], 1200),
        (r"([\d.]+) ms", ["step 1: 1.5 s"], 1500),
        (TOOK, ["took 2 s, 5 ms of it waiting"], 2),
        (TOOK, ["took 500 MB", "took 1.5 GB"], 1000),
        (TOOK, ["took 5 samples", "took 7 Models"], 6),
        (TOOK, ["took 0,900 s", "took 1,100 s"], 1),
        (TOOK, ["took 987,5", "took 1.012"], 999.75),
        (TOOK, ["took 999.5", "took 1,001"], 1000.25),
        (TOOK, ["took 5, then stopped."], 5),
        (TOOK, ["took .5"], 0.5),
        (TOOK, ["took 1m2,500s"], 62.5),
        (TOOK, ["took 900  Milliseconds", "took 1.1 [s]"], 1),
        (TOOK, ["took 1.2 million"], 1.2e6),
        (TOOK, ["took 0.5 steps/s 200 ms/step 5", "took 1.5 steps/s: 70"], 1),
        (r"min: ([\d.]+)", ["min: 5 s"], 5),
        (r"(\d+) ms", ["500 ms/step", "2 s/step"], 1250),
        (r"(\d+) ms", ["took 500 ms", bar(1, 3)], 500),
        (r"p95 \S+", ["p95 2.5"], 2.5),
        (r"took.*?([\d.]+) s", ["took 1,200.5 s"], 1200.5),
        (r"^\d+,(\d+)", ["3,120"], 120),
        (r"^(\d+),", ["12,345"], 12),
        (r"([\d.]+)$", ["3,7,0.5"], 0.5),
        (r"n \d+ (\d+)", ["n 3 120"], 120),
        (r"(\d+) ms", ["epoch 3 120 ms"], 120),
        (r"(\d+) ms", ["3:25 ms"], 25),
        (r"(\d+) ms", ["7 95 ms", "3 105 ms"], 100),
        (r"(\d+) ms", ["1 100 ms", "2 100 ms", "3 100 ms"], 100),
        (r"(\d+)ms/step", ["5/9 ━━━━ 1s 50ms/step", "9/9 ━━━━ 18s 2s/step - loss: 0.3"], 2000),
        (r"([\d.]+) errors/s", ["5 errors/s"], 5),
    ],
)
def test_a_cost_is_what_a_person_would_read(pattern, lines, cost):
    assert read(pattern, *lines).cost == pytest.approx(cost)


@pytest.mark.parametrize(
    ("pattern", "lines", "rate"),
    [
        (STEPS, ["1,200.5 steps/s"], 1200.5),
        (STEPS, ["1.2k steps/s"], 1200),
        (STEPS, ["4 s/step"], 0.25),
        (STEPS, ["250 ms/step"], 4),
        (STEPS, ["120 steps/min"], 2),
        (r"rate: ([\d.]+) steps/s", ["rate: 1,500 steps/s", "rate: 500 steps/s"], 750),
        (r"rate ([\d.]+)", ["rate 7200 env steps per hour"], 2),
        (r"([\d.]+)it/s", ["1.20kit/s"], 1200),
        (r"([\d.]+)\w?B/s", ["500kB/s", "0.5MB/s"], 500_000),
        (r"([\d.]+)\w+/s", ["4.00s/it"], 0.25),
        (r"SPS: (\d+)", ["SPS: 0", "SPS: 50"], 50),
    ],
)
def test_a_rate_is_what_a_person_would_read(pattern, lines, rate):
    assert 1 / read(pattern, *lines, rate=True).cost == pytest.approx(rate)


def test_other_lines_settle_a_comma():
    assert read(TOOK, "took 1,234 s", log="loss 0,25\ntook 1,234 s").cost == 1.234
    guessed = read(TOOK, "took 1,234 s", log="12:30:01,55 gpus 0,1 shape (3,4)\ntook 1,234 s")
    assert (guessed.cost, guessed.comma) == (1234, "guessed")


@pytest.mark.parametrize(
    ("pattern", "lines", "quoted"),
    [
        (TOOK, ["took 1.2.3"], "took 1.2.3"),
        (TOOK, ["took 1,2,3"], "took 1,2,3"),
        (TOOK, ["took 1,5", "took 1.5", "took 1,234"], "took 1,234"),
        (TOOK, ["took 5 s", "took 5 MB"], "took 5 s"),
        (r"([\d.]+) ms", ["step 2 s", "total 9 s"], "step 2 s"),
        (STEPS, ["5 steps/s", "0.0 steps/s"], "0.0 steps/s"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_line(pattern, lines, quoted):
    with pytest.raises(Unreadable) as refusal:
        read(pattern, *lines, rate=pattern == STEPS)
    assert refusal.value.lines[0] == quoted


def test_a_late_slowdown_and_a_rare_long_step_count_and_a_slow_first_step_does_not():
    assert read(STEPS, *["100 steps/s"] * 6, *["5 steps/s"] * 4, rate=True).cost == pytest.approx(0.086)
    assert read(TOOK, *["took 1"] * 9, "took 91").cost == 10
    assert read(TOOK, "took 91", *["took 1"] * 9).cost == 1


@pytest.mark.parametrize("rate", [True, False])
@pytest.mark.parametrize(
    "pattern", [r"([\d.]+)it/s", r"([\d.]+)s/it", r"([\d.]+)(?:it/s|s/it)", r", +(\S+?)[is]"]
)
def test_a_bar_may_flip_whichever_form_the_pattern_names(pattern, rate):
    assert read(pattern, *(bar(i, 4) for i in range(5)), rate=rate).cost == pytest.approx(4)
    slowing = read(pattern, *(bar(i, 0.8 if i < 2 else 4) for i in range(10)), rate=rate)
    assert (slowing.cost, slowing.matches) == (pytest.approx(4.2 * 0.8), 10)


def test_a_bars_drawings_count_by_their_steps_and_its_closing_figure_replaces_them():
    opening = "  0%|          | 0/10 [00:00<?, ?it/s]"
    drawn = [opening, bar(8, 0.5, 4), bar(9, 2, 8), bar(9, 2, 8), bar(10, 3, 12)]
    pattern = r"(\S+)it/s"
    assert read(pattern, *drawn, rate=True).cost == pytest.approx(0.9)
    assert read(pattern, *drawn, bar(10, 1.24, 12), rate=True).cost == pytest.approx(1.24)
    epochs = read(pattern, opening, bar(10, 0.01, 0), opening, bar(10, 0.05, 0), rate=True)
    assert (epochs.cost, epochs.matches) == (pytest.approx(0.03), 20)
