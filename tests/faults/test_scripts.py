import json

import pytest

# Only in its first launch, which is enough and far quicker. Each flood is more than the memory limit.
FLOODS = """
import glob, os
print("cost 1", open("/proc/self/oom_score_adj").read(), flush=True)
if not glob.glob("/results/*/trials/*.json"):
    for block in (b"x" * 2**20, (b"y" * 4095 + b"\\n") * 256):
        for _ in range(200):
            os.write(1, block)
    os.write(1, b"cost 7\\n" * 1000)
"""
FORKS = """
import os, signal, time
for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
    signal.signal(number, signal.SIG_IGN)
if not os.fork():
    os.setsid()
    if os.fork():
        os._exit(0)
    print("forked", flush=True)
time.sleep(600)
"""
FILLS = """
import os, time
os.fork()
held = [b"x" * (1 << 20) for _ in range(200)]
time.sleep(600)
"""


def test_scripts_that_flood_fork_and_fill_memory_harm_only_their_own_trials(scene, runtime):
    scenarios = [
        {"script": scene.write("forks.py", FORKS), "deadline": "3s"},
        {"script": scene.write("fills.py", FILLS), "deadline": "10s"},
    ]
    keys = {"limits": {"memory": "150m"}, "mounts": {str(scene.results): "/results"}}
    answer = scene.json(*scene.matrix(runtime, FLOODS, scenarios, **keys), code=3)
    assert answer["complete"] and len(answer["failed"]) == 2 and not scene.leftovers()
    first = {}
    for name, text in sorted(scene.trials(scene.run_dir).items(), reverse=True):
        log = (scene.run_dir / "trials" / name).with_suffix(".log").read_text()
        first[json.loads(text)["scenario"].removesuffix(".py")] = json.loads(text)["outcome"] | {"log": log}
    endings = {name: outcome["ending"] for name, outcome in first.items()}
    assert endings == {"work": "done", "forks": "timed_out", "fills": "out_of_memory"}
    assert first["forks"]["log"] == "forked\n"
    assert first["work"]["cost"] == pytest.approx(7001 / 1001), "the mean of both ends of the flood"
    assert len(first["work"]["log"]) < 1.1 * 2**20
    assert first["work"]["log"].startswith("cost 1 1000\n"), "the kernel would not end the trial first"
