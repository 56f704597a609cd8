from pathlib import Path

import envlag

SCRIPT = 'python -c "print(\'cost\', $(( ${SLOW:-1} * ${2:-1} )))"\necho "$1"\n'
COST = ("--cost", r"cost (\d+)")


def test_a_command_is_compared_resumed_and_explained(shell):
    shell.write("run.sh", SCRIPT)
    fast, slow = shell.here("fast.yaml"), shell.here("slow.yaml", env={"SLOW": "3"})
    command = ("--command", "bash run.sh --api-key=hunter2hunter2", *COST)
    answer = shell.json("why", "--fast", fast, "--slow", slow, *command)
    assert (round(answer["ratio"], 1), answer["causes"][0]["name"]) == (3, "SLOW")
    folder = Path(answer["run_dir"])
    assert "--command \"bash run.sh '--api-key=***'\"" in (folder / "reproduction.md").read_text()
    assert [file.name for file in folder.rglob("*.*") if "hunter2" in file.read_text()] == ["run.json"]

    again = shell.json("why", "--fast", fast, "--slow", slow, *command, "--resume", folder)
    assert again["launches"] == answer["launches"]
    shell.write("run.sh", SCRIPT + "true")
    assert "has changed" in shell.json("why", "--resume", folder, code=2)["error"]


def test_advise_fills_a_commands_slots(shell):
    shell.write("run.sh", SCRIPT)
    flags = ("--command", "bash run.sh a {n}", "--vary", "n=4,1", "--keep", "threads", *COST)
    assert "1  # for {n} in" in shell.run("advise", "--env", shell.here("it.yaml"), *flags)[0]


def test_a_missing_command_is_named(shell, monkeypatch):
    monkeypatch.chdir(shell.folder)
    answer = envlag.compare(shell.here("a.yaml"), shell.here("b.yaml"), command=["no such trainer", 1])
    assert answer.exit_code == 3 and "`no such trainer` is missing" in answer.failed[0].reason
