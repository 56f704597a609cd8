from datetime import UTC, datetime, timedelta

from envlag.model.difference import Difference
from envlag.model.explanation import Cause
from envlag.model.host import Host
from envlag.model.night import CellNight, Night, ScenarioNight
from envlag.model.verdict import Verdict
from tests.render.made_up import HOSTILE

START = datetime(2025, 3, 1, 2, tzinfo=UTC)
SCIPY = Cause(difference=Difference(kind="package", name="scipy", before="1.14.1", after="1.15.0"), share=1)


def host(id="aaaaaaaa", **facts):
    usual = {"system": "Linux", "kernel": "6.8", "machine": "x86_64", "cpu": "A", "cores": 8, "memory": 2**34}
    return Host(id=id, **usual | facts)


def night(number, cost=1.0, *, ratio=None, name="mkl", matrix="m", **given):
    """One cell with one scenario. Each key goes to the first of them that has such a field."""
    word = "slower" if ratio and ratio > 1.1 else "same"
    verdict = ratio and Verdict(
        word=word, ratio=ratio, interval=(ratio * 0.9, ratio * 1.1), confidence=0.99, rounds=5, final=True
    )

    def taken(kind):
        return {key: given.pop(key) for key in list(given) if key in kind.model_fields}

    status = "regression" if word == "slower" else "same" if ratio else "unchanged"
    each = {"scenario": "train", "status": status, "code": "c1", "verdict": verdict}
    each |= {"accepted_cost": cost, "cost": cost and cost * (ratio or 1)} | taken(ScenarioNight)
    cell = {"cell": name, "host": host(), "runtime": "docker", "accepted": "a1", "lock": "a1"}
    cell = CellNight(**cell | taken(CellNight), scenarios=(ScenarioNight(**each),))
    return Night(matrix=matrix, started=START + timedelta(number), cells=(cell,), **given)


def hostile():
    """Each text in every place that takes a user's words."""
    return [
        night(
            number,
            ratio=2,
            name=text,
            matrix=HOSTILE[0],
            scenario=text,
            host=host(cpu=text, kernel=f"{number}{text}", driver=text),
            changes=(f"{number}{text}",),
            causes=(Cause(difference=Difference(kind="env", name=text, before=None, after=text), share=1),),
            fix=(text, "https://me:hunter2@example.org/simple"),
            reason=text + "\uffff]]>",
            status="broken" if number == 2 else "regression",
        )
        for number in range(3)
        for text in HOSTILE
    ]
