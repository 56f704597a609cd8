import os
import subprocess
import sys

import pytest

from envlag.store import bundled

HELPER = "import os, sys\ndef leave(how):\n    how(0)\ndef throw():\n    raise SystemExit\n"


@pytest.fixture
def run(tmp_path):
    def run(code, *target, watched=True):
        (tmp_path / "part").mkdir(exist_ok=True)
        for name, text in {"main.py": code, "part/main.py": code, "helper.py": HELPER}.items():
            (tmp_path / name).write_text(text)
        (tmp_path / "broken.py").write_text("raise ImportError('no driver')")
        variables = {"PYTHONPATH": str(bundled.GUEST / "hook"), "ENVLAG_CHANNEL": str(tmp_path / "channel")}
        variables |= {"ENVLAG_SUPERVISOR": str(os.getpid())} if watched else {}
        command = [sys.executable, "-B", *(target or ["./main.py"])]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        noted = [text for file in tmp_path.glob("channel.*") for text in file.read_text().split("\0")[:-1]]
        return noted, (done.returncode, done.stdout, done.stderr)

    return run


@pytest.mark.parametrize(
    ("code", "place"),
    [
        ("x = 1", ""),
        ("for i in range(3):\n    if i: pass", ""),
        ("import sys\nsys.exit()\nx = 1", "main.py:2"),
        ("x = 1\nexit()", "main.py:2"),
        ("x = 1\nraise SystemExit(0)\nx = 2", "main.py:2"),
        ("import helper\nhelper.leave(quit)", "helper.py:3"),
        ("import helper, os\nhelper.leave(os._exit)", "helper.py:3"),
        ("import helper\nhelper.throw()", "main.py:2"),
        ("import helper\ntry: helper.leave(exit)\nfinally: x = 1", "helper.py:3"),
        ("import helper\nwith open('main.py'): helper.leave(exit)", "helper.py:3"),
        ("import argparse\nargparse.ArgumentParser().parse_args(['-h'])", "main.py:2"),
        ("try: exit()\nexcept SystemExit: pass", ""),
        ("try: exit()\nexcept SystemExit: pass\nraise SystemExit", "main.py:3"),
        ("import sys, threading\nthreading.Thread(target=lambda: sys.exit()).start()", ""),
        ("import os\nif not os.fork(): os._exit(0)\nos.wait()", ""),
    ],
)
def test_the_place_of_the_exit_is_the_innermost_in_the_users_files(run, code, place):
    assert run(code)[0] == [place]


@pytest.mark.parametrize(("code", "place"), [("x = 1", ""), ("raise SystemExit", "part/main.py:1")])
def test_a_module_is_followed_too(run, code, place):
    assert run(code, "-m", "part.main")[0] == [place]


def test_only_the_users_own_failed_imports_count(run):
    code = """if True:
        import importlib.util, pickle, subprocess, sys
        for name in ("absent.part", "broken", "late", "json.absent"):
            try: importlib.import_module(name)
            except ImportError: pass
        importlib.util.find_spec("looked_for"), importlib.util.find_spec("colorsys")
        sys.modules["late"] = sys
    """
    assert run(code)[0] == ["", "absent", "broken", "looked_for"]


def test_the_script_cannot_tell(run):
    code = """if True:
        import os, pickle, sys, traceback
        print(sys.getprofile(), sys.exit, exit, sys.exit.__name__, sys.exit.__doc__)
        print([pickle.loads(pickle.dumps(it)) is it for it in (sys.exit, os._exit)])
        for call in (sys.exit, quit, lambda: sys.exit(1, 2), lambda: __import__("absent")):
            try: call()
            except BaseException: traceback.print_exc()
        sys.exit("the reason")
    """
    assert run(code)[1] == run(code, watched=False)[1]
