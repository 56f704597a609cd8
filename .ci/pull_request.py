"""The main step of action.yml: compares the base with the head, and finds the cause."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from envlag.jobs.answer import FAIL_ON_MET
from envlag.model.errors import BadInput

INPUTS: dict[str, str] = json.loads(os.environ["INPUTS"])


def git(*words: str | Path, fix: str = "") -> str:
    done = subprocess.run(["git", *words], capture_output=True, text=True)
    if done.returncode:
        raise BadInput(f"`git {words[0]}` failed: {done.stderr.strip()}", fix)
    return done.stdout.strip()


def base_commit() -> str:
    head = git("cat-file", "commit", "HEAD", fix="Put `actions/checkout` before this step.")
    # In a shallow clone only the commit's own text has its parents.
    parents = re.findall(r"(?m)^parent (\w+)", head.partition("\n\n")[0])
    request = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()).get("pull_request")
    if INPUTS.get("base"):
        base = INPUTS["base"]
    elif not request:
        raise BadInput("This is no pull request, so there is nothing to compare with.", "Set `base`.")
    elif parents[1:] == [request["head"]["sha"]]:
        base = parents[0]  # the event's own `base` may be older than what GitHub merged into
    elif git("rev-parse", "HEAD") == request["head"]["sha"]:
        # The base's later changes would count as the pull request's.
        fix = "Leave out the `ref` of `actions/checkout`, or give it a `fetch-depth` of 0."
        base = git("merge-base", "HEAD", request["base"]["sha"], fix=fix)
    else:
        raise BadInput(
            "What is checked out is not the pull request.", "Use `on: pull_request`, or set `base`."
        )
    try:
        return git("rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
    except BadInput:
        git("fetch", "--depth=1", "--", "origin", base, fix="Give `actions/checkout` a `fetch-depth` of 0.")
        return git("rev-parse", "FETCH_HEAD^{commit}")


def envlag(*words: str) -> tuple[int, dict[str, Any]]:
    """Its exit code and its answer. It adds its report to the job's summary by itself."""
    given = [f"--{name}={INPUTS[name]}" for name in ("command", "scenario", "budget") if INPUTS.get(name)]
    try:
        given += shlex.split(INPUTS.get("flags") or "")
    except ValueError as error:
        raise BadInput(f"`flags` cannot be split: {error}.") from None
    done = subprocess.run(
        [sys.executable, "-P", "-m", "envlag", *words, *given, "--json"], stdout=subprocess.PIPE
    )
    answer = (
        json.loads(done.stdout) if done.stdout else {"error": "envlag gave no answer. See the job's log."}
    )
    return done.returncode, answer


def annotate(level: str, text: str) -> None:
    """Shown on the pull request's checks, above the summary."""
    escaped = text.strip().replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level} title=envlag::{escaped}", flush=True)


def add(file: str, text: str) -> None:
    with open(os.environ[file], "a", encoding="utf-8") as opened:
        opened.write(text)


def failed(level: str, what: str, fix: str = "") -> None:
    annotate(level, f"{what} {fix}")
    add(
        "GITHUB_STEP_SUMMARY",
        "\n" + "".join(f"    {line}\n" for line in f"Error: {what}\n{fix}".splitlines()),
    )


def check(base: str, head: str) -> int:
    failing = [] if INPUTS["fail-on"] == "never" else [f"--fail-on={INPUTS['fail-on']}"]
    sides = f"--baseline={base}", f"--candidate={head}"
    code, answer = envlag("compare", *sides, f"--margin={INPUTS['margin']}", *failing)
    if "error" in answer:
        failed("error", answer["error"], answer.get("fix", ""))
        return code or 1
    verdict, said, causes = answer["verdict"], answer["answer"], []
    if verdict == "slower" and code in (0, FAIL_ON_MET) and INPUTS["why"].lower() == "true":
        gap = f"--min-gap={min(1.25, (1 + answer['ratio']) / 2)}"  # the default would pass over a small gap
        found = envlag("why", f"--fast={base}", f"--slow={head}", gap)[1]
        if "error" in found:
            failed("warning", found["error"], found.get("fix", ""))
        for cause in found.get("causes", ()):
            causes.append(cause["name"])
            change = cause.get("first_slow") if cause["kind"] == "commit" else None
            change = change or f"{cause['fast'] or 'absent'} -> {cause['slow'] or 'absent'}"
            said += f"\nCause: {cause['name']} {change}"
    annotate("error" if code else "warning" if verdict in ("slower", "inconclusive") else "notice", said)
    add("GITHUB_OUTPUT", f"verdict={verdict}\nratio={answer['ratio'] or ''}\ncauses={','.join(causes)}\n")
    return code


def copy_reports(runs: Path, public: Path) -> None:
    """A run's other files hold variables and arguments in full."""
    public.mkdir()
    for file in runs.glob("*/*"):
        if file.suffix in (".html", ".md", ".xml", ".csv"):
            (folder := public / file.parent.name).mkdir(exist_ok=True)
            shutil.copy(file, folder)


@contextmanager
def sides(commit: str, base: Path) -> Iterator[Sequence[str]]:
    """The two commits, or else the file or folder that `env` names as each of them has it."""
    prefix, path = re.fullmatch(r"(dockerfile:)?(.*)", INPUTS["env"].strip()).groups("")
    top, head = Path(git("rev-parse", "--show-toplevel")), Path(path).resolve()
    if not prefix and head == Path.cwd():
        yield f"git:{commit}", "git:HEAD"
        return
    if not head.is_relative_to(top):
        raise BadInput(f"`env` is {head}, which is not in the repository.")
    git("worktree", "add", "--detach", base, commit)
    try:
        git("-C", base, "submodule", "update", "--init", "--recursive")
        yield [f"{prefix}{root / head.relative_to(top)}" for root in (base, top)]
    finally:
        git("worktree", "remove", "--force", base)


def main() -> int:
    commit, scratch = base_commit(), Path(tempfile.mkdtemp(dir=os.environ["RUNNER_TEMP"]))
    os.environ["ENVLAG_RESULTS"] = str(scratch / "runs")
    add("GITHUB_OUTPUT", f"results={scratch / 'results'}\n")
    try:
        with sides(commit, scratch / "base") as both:
            return check(*both)
    finally:
        copy_reports(scratch / "runs", scratch / "results")


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BadInput as error:
        failed("error", error.what, error.fix)
        sys.exit(error.exit_code)
