from envlag.cli.terminal import add_to_step_summary
from envlag.model.progress import Progress


def test_a_measuring_task_adds_its_report(shell, monkeypatch):
    summary = shell.folder / shell.write("summary.md", "earlier\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    script = shell.write("job.py", "import os; print('cost', os.environ['COST'])")
    sides = shell.here("a.yaml", env={"COST": "1"}), shell.here("b.yaml", env={"COST": "3"})
    flags = "--scenario", script, "--cost", r"cost (\d+)", "--runtime", "local"
    answer = shell.json("compare", "--baseline", sides[0], "--candidate", sides[1], *flags)["answer"]
    assert summary.read_text().startswith("earlier\n# envlag compare") and answer in summary.read_text()


def test_a_summary_stays_within_what_github_takes(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    for _ in range(3):
        add_to_step_summary("- é\n" * 150_000, Progress())
    assert (tmp_path / "summary.md").stat().st_size <= 1024**2
    assert (tmp_path / "summary.md").read_text(encoding="utf-8").count("too long") == 1


def test_a_summary_that_cannot_be_written_is_only_a_notice(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path))
    progress, said = Progress(), []
    progress.say = said.append
    add_to_step_summary("text", progress)
    assert said == [f"Cannot add to GITHUB_STEP_SUMMARY, {tmp_path}: Is a directory."]
