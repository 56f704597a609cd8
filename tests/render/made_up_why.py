"""Seeded, made-up runs of `why`."""

import random

from envlag.model.difference import Difference
from envlag.model.explanation import Cause, Check, Explanation, Lead, Releases, TriedMix
from envlag.model.lock import Lock, PypiPackage
from envlag.model.survey import Profile
from envlag.model.trial import Outcome
from tests.render.made_up import HOSTILE, PRIVATE, made_up_run, with_result


def package(name, before="1.0", after="2.0"):
    return Difference(kind="package", name=name, before=before, after=after)


BLAS = Difference(kind="blas", name="blas", before="openblas", after="netlib")
SHAPELY = package("shapely", "2.0.6", "2.1.1")
THREADS = Difference(kind="env", name="OMP_NUM_THREADS", before=None, after="8")
OTHERS = tuple(package(f"lib{i}") for i in range(39))
MAIN = "<module> (run.py);train (run.py)"
IMPORT = "<module> (run.py);_find_and_load (<frozen importlib._bootstrap>);<module> (numpy/__init__.py)"
SHARED = {IMPORT: 0.3, MAIN: 0.2, f"{MAIN};area (shapely/geometry.py);deepcopy (copy.py)": 0.5}
SOLVE = f"{MAIN};solve (numpy/linalg.py);_solve (numpy/linalg.py)"
PROFILES = {
    "laptop": Profile(
        modules=("numpy", "shapely", "json"),
        stacks=SHARED | {f"{SOLVE};dgemm_kernel (libopenblasp-r0.3.28.so)": 1.0},
    ),
    "cluster": Profile(stacks=SHARED | {f"{SOLVE};dgemm_ (libblas.so.3);memcpy (libc.so.6)": 7.0}),
}


def check(role, cell, ratio, cause=None):
    return Check(role=role, cell=cell, ratio=ratio, cause=cause, rounds=4)


def hunt(*, names=("laptop", "cluster"), ratio=4.1, metric="time", profiles=PROFILES, **fields):
    run = made_up_run({"run.py": dict(zip(names, (1, ratio), strict=True))}, plain=True, metric=metric)
    usual = {"outcome": "found", "gap": run.result.comparisons[0].verdict, "differences": 42}
    explanation = Explanation(**usual | fields)
    trials = list(run.trials)
    launches = [("search", mix.cell, None) for mix in explanation.mixes if not mix.problem]
    launches += [("confirm", arm.cell, arm.ratio) for arm in explanation.checks]
    for purpose, cell, cost in launches:
        outcome = Outcome(ending="failed", reason="ImportError")
        if cost:
            outcome = Outcome(ending="done", cost=2 * cost, peak_memory=int(cost * 900 * 1024**2))
        changes = {"number": len(trials) + 1, "cell": cell, "purpose": purpose, "outcome": outcome}
        trials.append(trials[0].model_copy(update=changes))
    locks = {
        name: Lock(
            platform="linux-64",
            python="3.11.9",
            blas=blas,
            pypi=tuple(
                PypiPackage(name=name, version=version)
                for name, version in (("numpy", "2.1.0"), ("shapely", shapely), ("rich", "13.0"))
            ),
        )
        for name, blas, shapely in zip(names, ("openblas", "netlib"), ("2.0.6", "2.1.1"), strict=True)
    }
    args = ("--data", f"/home/{PRIVATE}/in.csv", "--api-key", PRIVATE, f"token={PRIVATE}", "--n", "3")
    scenario = run.plan.matrix.scenarios[0].model_copy(update={"args": args})
    matrix = run.plan.matrix.model_copy(update={"scenarios": (scenario,)})
    plan = run.plan.model_copy(update={"task": "why", "matrix": matrix})
    run = run.model_copy(update={"plan": plan, "trials": tuple(trials), "locks": locks, "profiles": profiles})
    differences = {names[1]: (BLAS, SHAPELY, THREADS, *OTHERS)}
    return with_result(run, explanation=explanation, differences=differences)


def one_cause(**fields):
    usual = {
        "causes": (Cause(difference=BLAS, share=0.97),),
        "explained": 0.97,
        "checks": (
            check("fast", "laptop", 1),
            check("slow", "cluster", 4.1),
            check("fast_with", "mix 2", 3.9),
            check("slow_without", "mix 3", 1.01),
            check("left_out", "laptop", 1, BLAS),
        ),
        "commands": ('conda install "libblas=*=*openblas"',),
        "fix": "fix.yaml",
        "leads": (Lead(difference=BLAS, reasons=("7.0 s more in libblas", "loaded")),),
        "mixes": (
            TriedMix(cell="mix 1", taken=tuple(d.key for d in OTHERS[:9])),
            TriedMix(cell="mix 2", taken=("blas",)),
            TriedMix(cell="mix 3", taken=tuple(d.key for d in (SHAPELY, THREADS, *OTHERS))),
            TriedMix(cell="mix 4", taken=("package:lib1",), problem=f"no wheel in /home/{PRIVATE}/wheels"),
        ),
    }
    return hunt(**usual | fields)


def together():
    releases = Releases(
        last_fast="2.0.7",
        first_slow="2.1.0",
        exact=True,
        unusable=("2.0.8",),
        newest="2.2",
        newest_speed="fast",
    )
    return one_cause(
        causes=(
            Cause(difference=SHAPELY, share=0.4, only_with=(THREADS,), coupled=OTHERS[:1], releases=releases),
            Cause(difference=THREADS, share=0.4, only_with=(SHAPELY,), carried=OTHERS[1:2]),
        ),
        explained=0.8,
        suspects=OTHERS[2:14],
        checks=(
            check("fast_with", "mix 5", 3.5),
            check("slow_without", "mix 6", 1.6),
            check("left_out", "mix 7", 1.02, THREADS),
            check("alone", "mix 7", 1.02, SHAPELY),
            check("left_out", "mix 8", 0.99, SHAPELY),
            check("alone", "mix 8", 0.99, THREADS),
        ),
        commands=("pip install shapely==2.0.7", "unset OMP_NUM_THREADS"),
    )


def private():
    """A path or a secret in every place that can hold one."""
    path = f"/home/{PRIVATE}/lib/libslow.so"
    preload = Difference(kind="env", name="LD_PRELOAD", before=path, after=f"{path}:{path}")
    token = Difference(kind="env", name="TOKEN", before="***", after=None)
    names = (f"python:/home/{PRIVATE}/old/bin/python", f"python:/home/{PRIVATE}/new/bin/python")
    cause = Cause(difference=preload, share=1, coupled=(token,), carried=(preload,), only_with=(preload,))
    run = one_cause(
        names=names,
        causes=(cause,),
        reason=f"See {path}.",
        checks=(check("slow_without", names[0], 1), check("alone", "mix 1", 4, preload)),
        suspects=(preload,),
        unswappable=(path,),
        commands=(f"export LD_PRELOAD={path}", f"export TOKEN='a {PRIVATE}'"),
        leads=(Lead(difference=preload, reasons=(f"{path} was loaded",)),),
        profiles={
            names[0]: Profile(missing=f"cannot read {path}"),
            names[1]: Profile(stacks={f"f ({path})": 1}),
        },
    )
    return with_result(run, differences={names[1]: (preload, token)})


def hostile():
    odd = [Difference(kind="env", name=name, before=name, after="") for name in HOSTILE]
    stacks = {f"{name} ({name}/a.py);{name}": 1.0 for name in HOSTILE}
    return hunt(
        names=HOSTILE[:2],
        causes=tuple(Cause(difference=d, share=0.2, coupled=(d,)) for d in odd),
        checks=tuple(check("alone", d.name, 2, d) for d in odd),
        reason=HOSTILE[2],
        suspects=tuple(odd),
        unswappable=tuple(HOSTILE),
        commands=(*HOSTILE, "```"),
        fix=HOSTILE[1],
        leads=tuple(Lead(difference=d, reasons=tuple(HOSTILE)) for d in odd),
        mixes=tuple(TriedMix(cell=d.name, taken=(d.key,), problem=d.name) for d in odd),
        profiles={name: Profile(stacks=stacks) for name in HOSTILE[:2]},
    )


def big_profile(seed, stacks=50_000):
    rng = random.Random(seed)
    levels = [[f"f{depth}_{i} (lib{(depth + i) % 30}/m.py)" for i in range(4)] for depth in range(40)]
    drawn = {}
    while len(drawn) < stacks:
        frames = (level[int(4 * rng.random() ** 5)] for level in levels[: rng.randint(12, 40)])
        drawn[";".join(frames)] = 0.02
    return Profile(stacks=drawn)


HUNTS = {
    "one-cause": one_cause,
    "together": together,
    "memory": lambda: one_cause(metric="memory"),
    "private": private,
    "hostile": hostile,
    "no-gap": lambda: hunt(outcome="no_gap", ratio=1, reason="A gap of 1.25x is ruled out.", profiles={}),
    "inconclusive": lambda: hunt(
        outcome="inconclusive",
        reason="The budget ran out.",
        suspects=OTHERS[:10],
        unswappable=("the system's libraries",),
        profiles={"laptop": Profile(missing="permission denied"), "cluster": PROFILES["cluster"]},
    ),
    "no-search": lambda: hunt(
        outcome="inconclusive", gap=None, reason="The script fails in cluster.", profiles={}
    ),
    "killed": lambda: with_result(one_cause(), explanation=None, complete=False),
}
