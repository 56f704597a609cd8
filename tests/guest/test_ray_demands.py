from envlag.guest.ray_demands import waiting


def report(*demands):
    lines = ["======== Autoscaler status: now ========", "Usage:", " 2.0/2.0 CPU", " 0.5/1.0 GPU", "Demands:"]
    return "\n".join([*lines, *(demands or [" (no resource demands)"]), ""])


ACTOR = " {'CPU': 8.0}: 1+ pending tasks/actors"
GROUP = " {'CPU': 1.0} * 3 (PACK): 2+ pending placement groups"


def test_demands_that_stay_are_named_with_what_is_in_use():
    assert waiting(report() + report(ACTOR, GROUP) * 2) == (
        "{'CPU': 8.0} and {'CPU': 1.0} * 3 (PACK), with 2 of 2 CPUs and 0.5 of 1 GPUs in use"
    )


def test_a_demand_that_has_just_come_or_gone_is_no_reason():
    assert waiting(report(ACTOR)) == waiting(report(GROUP) + report(ACTOR)) == ""
    assert waiting(report(ACTOR) * 2 + report()) == waiting("") == ""
