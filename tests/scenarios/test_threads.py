"""The threads' own scripts at their smallest, each with no network."""

import pytest

from envlag.config.threads import load_thread
from envlag.model import metrics
from envlag.model.environment import Environment
from envlag.runtimes.trials import Ready
from tests import real

pytestmark = [pytest.mark.engine, pytest.mark.packages, pytest.mark.slow(seconds=80)]


def built(thread, cell):
    matrix = load_thread(thread)[1]
    environment = next(each.environment for each in matrix.cells if each.name == cell)
    return real.built(environment, real.isolated(), matrix.path)[0]


def launched(ready, name, scenario, **small):
    """The outcome, which must hold every figure that the thread's claims read from it without a GPU."""
    thread, matrix = load_thread(name)[:2]
    script = next(each for each in matrix.scenarios if each.name == scenario)
    smallest = Environment(params=ready.environment.params | small, network=False)
    outcome = Ready(ready.runtime, ready.place, smallest).launch(script, 600).outcome
    assert outcome.ending == "done", outcome.reason
    experiments = [claim.experiment for claim in thread.claims if claim.experiment]
    for experiment in (each for each in experiments if each.scenario == scenario):
        read = metrics.number if experiment.expected.is_range else metrics.text
        for figure in filter(None, (experiment.figure, experiment.against)):
            assert figure.metric.startswith("gpu") or read(outcome, figure.metric) is not None, figure
    return outcome


def test_a_keras_sweep_runs_its_trials_on_the_posters_ray():
    ready = built("tune-with-gpus", "cpu-build")
    outcome = launched(ready, "tune-with-gpus", "keras-sweep", trials=1, samples=128, epochs=1)
    facts = outcome.facts
    assert (outcome.work, facts["ray"], facts["device"], facts["peak concurrency"]) == (
        1,
        "1.2.0",
        "cpu",
        "1",
    )


def test_numpy_names_the_blas_that_it_was_built_against():
    """The thread's other scripts are the bundled scenarios, which the tests of builds launch."""
    ready = built("cloud-vs-laptop", "openblas")
    assert launched(ready, "cloud-vs-laptop", "show-config").facts["show_config"].startswith("blas 3.")


def test_dqn_counts_the_steps_of_each_third_and_can_sample_and_update_apart():
    ready = built("idle-gpu", "default")
    outcome = launched(ready, "idle-gpu", "dqn-episodes", iterations=3, workers=1)
    assert all(metrics.number(outcome, f"work:{third}") >= 500 for third in ("early", "middle", "late"))
    outcome = launched(ready, "idle-gpu", "dqn-apart", apart=0.01, workers=1)
    assert all(metrics.number(outcome, f"work:{job}") >= 1 for job in ("sampling", "updates"))


def test_impala_trains_on_eager_tensorflow_and_follows_its_workers_memory():
    ready = built("tf2-vs-torch", "tf2")
    outcome = launched(ready, "tf2-vs-torch", "impala", stretches=1, workers=1)
    assert (outcome.facts["framework"], outcome.facts["ray"]) == ("tf2", "1.12.1") and outcome.work > 0
