from hypothesis import given, settings
from hypothesis import strategies as st

from envlag.measure.cluster.placement import Node, Placement


def node(name, host=None, **refusals):
    return Node(name, name, host or name, refusals)


def started(placement):
    return {each.id: job for job, each in placement.starts()}


def test_two_nodes_on_one_host_get_one_job_between_them():
    placement = Placement(["x", "y"], [node("a"), node("b", host="a")])
    ((first, job),) = started(placement).items()
    assert not started(placement)
    assert placement.finish(first) == job
    assert set(started(placement).values()) == {"x", "y"} - {job}


def test_the_only_gpu_host_takes_the_gpu_job_first():
    nodes = [node("gpu"), node("plain", train="No GPU.")]
    assert started(Placement([*"uvwxyz", "train"], nodes))["gpu"] == "train"


def test_a_job_that_no_node_can_take_is_given_up_at_once_with_each_reason():
    nodes = [node("a", x="No GPU."), node("b", x="No GPU."), node("c", x="Too few cores.")]
    ((job, end),) = Placement(["x", "y"], nodes).hopeless().items()
    assert (job, end.kind) == ("x", "skipped")
    assert end.reason == "No host of the cluster can run it. On a, b: No GPU. On c: Too few cores."


def test_losing_the_only_able_host_is_a_failure_and_not_a_skip():
    placement = Placement(["x"], [node("gpu"), node("plain", x="No GPU.")])
    started(placement)
    assert placement.lose("gpu") == "x" and not started(placement)
    end = placement.hopeless()["x"]
    assert (end.kind, end.reason) == ("failed", "Every host that could run it was lost: gpu.")


def test_a_job_that_ends_every_host_it_runs_on_does_not_end_them_all():
    placement, lost = Placement(["x"], [node(name) for name in "abcdef"]), 0
    while begun := started(placement):
        lost += bool(placement.lose(*begun))
    assert lost == 3 and "not begun again" in placement.hopeless()["x"].reason


def test_a_job_goes_to_the_same_host_whatever_order_the_nodes_joined_in():
    def host_of(job, hosts):
        ((_, chosen),) = Placement([job], [node(str(n), h) for n, h in enumerate(hosts)]).starts()
        return chosen.host

    homes = [host_of(job, "abcd") for job in "stuvwxyz"]
    assert homes == [host_of(job, "dbca") for job in "stuvwxyz"] and len(set(homes)) > 1


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sets(st.sampled_from("vwxyz"))), max_size=5), st.randoms()
)
def test_every_job_ends_once_and_no_host_has_two_whatever_is_lost(offers, random):
    nodes = {str(n): node(str(n), host, **dict.fromkeys(no, "No.")) for n, (host, no) in enumerate(offers)}
    placement, ended = Placement(list("vwxyz"), list(nodes.values())), []
    while True:
        assert all(job not in each.refusals and each.id in nodes for job, each in placement.starts())
        hosts = [nodes[name].host for name in placement.running]
        assert len(hosts) == len(set(hosts))
        ended += placement.hopeless()
        if not placement.running:
            break
        if random.random() < 0.3:
            placement.lose(nodes.pop(random.choice(list(nodes))).id)
        else:
            ended.append(placement.finish(random.choice(list(placement.running))))
    assert sorted(ended) == list("vwxyz")
