"""A git repository's commits, as folders in the cache. The repository itself is only ever read."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from envlag.model.errors import BadInput
from envlag.model.frozen import digest
from envlag.store import cache, temporaries

SUBMODULE = "160000"
_MODULE = re.compile(r"((?:[^/]+/){0,2}src|lib|python)/.+\.py|([^/]+)/__init__\.py|([^/]+)\.py")
_NOT_THE_PROJECTS = re.compile(r"setup|conftest|noxfile|tests?|bench\w*|docs?|examples?|scripts")
# git sets these for its hooks, and they would turn a command in a checkout against the user's repository.
_LOCATING = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)")


@dataclass(frozen=True)
class Repository:
    top: Path

    @classmethod
    def around(cls, folder: Path) -> Self:
        fix = "`git:REV` and `--source` need a clone to work in."
        return cls(Path(cls(folder).git("rev-parse", "--show-toplevel", fix=fix)))

    def git(self, *words: str, given: str = "", fix: str = "") -> str:
        variables = {name: value for name, value in os.environ.items() if not _LOCATING.fullmatch(name)}
        try:
            done = subprocess.run(
                ["git", "-C", self.top, *words], input=os.fsencode(given), capture_output=True, env=variables
            )
        except FileNotFoundError:
            raise BadInput("Comparing commits needs git, which is missing.", "Install git.") from None
        if done.returncode:
            said = next(iter(os.fsdecode(done.stderr).splitlines()), "").removeprefix("fatal: ")
            raise BadInput(f"`git {words[0]}` failed in {self.top}: {said}", fix)
        return os.fsdecode(done.stdout).removesuffix("\n")

    def commit(self, revision: str) -> str:
        """Its full hash."""
        try:
            named = self.git("rev-parse", "--verify", "--end-of-options", revision)
            return self.git("rev-parse", "--verify", f"{named}^{{commit}}")
        except BadInput:
            raise BadInput(
                f"`{revision}` is no commit of {self.top}.",
                "Give a hash, a branch, a tag or the like of HEAD~3. In a shallow clone, fetch it first.",
            ) from None

    def parents(self, commit: str) -> list[str]:
        """In a shallow clone, only the commit's own text has them."""
        return re.findall(r"(?m)^parent (\w+)", self.git("cat-file", "commit", commit).partition("\n\n")[0])

    def subject(self, commit: str) -> str:
        return self.git("log", "-1", "--no-show-signature", "--format=%s", commit)

    def between(self, start: str, end: str) -> list[str]:
        """From the one to the other along first parents, by way of where they part. Both are included."""

        def beyond(tip: str, other: str) -> list[str]:
            own = self.git("rev-list", "--first-parent", tip, f"^{other}").split()
            return own and self.git("rev-list", "--first-parent", f"--max-count={len(own) + 1}", tip).split()

        inside = dict.fromkeys([*beyond(start, end), *reversed(beyond(end, start))])
        return [start, *(commit for commit in inside if commit not in (start, end)), end]

    def files(self, commit: str) -> dict[str, tuple[str, str]]:
        """Path -> its mode and its hash."""
        entries = (line.partition("\t") for line in self.git("ls-tree", "-rz", commit).split("\0")[:-1])
        return {path: (facts.split()[0], facts.split()[2]) for facts, _, path in entries}

    def untracked(self) -> list[str]:
        """Those that git ignores too. A folder in which it tracks nothing stands for all that it holds."""
        return [path.rstrip("/") for path in self.git("ls-files", "-oz", "--directory").split("\0")[:-1]]

    def added(self) -> list[str]:
        """The files that are staged and not yet committed."""
        listing = self.git("ls-files", "-z").split("\0")[:-1]
        committed = self.files("HEAD") if self.git("rev-list", "-1", "--ignore-missing", "HEAD") else {}
        return [path for path in listing if path not in committed]

    def checkout(self, commit: str) -> Path:
        """A folder with the repository's name, which nothing may change."""
        home = cache.folder("checkouts") / digest(self.top, commit)
        with cache.exclusive("folder"):
            if not (home / cache.FINISHED).exists():
                temporaries.remove(home)
                with temporaries.making(home, "unfinished"):
                    self._lay_out(commit, home / self.top.name)
                (home / cache.FINISHED).touch()
        return home / self.top.name

    def _lay_out(self, commit: str, folder: Path) -> None:
        """It borrows the objects and the tags, from which a build may take its version."""
        folder.mkdir(parents=True, exist_ok=True)
        copy, common = Repository(folder), self.top / self.git("rev-parse", "--git-common-dir")
        objects = self.git("rev-parse", "--show-object-format")
        copy.git("init", "--quiet", "--template=", f"--object-format={objects}")
        (folder / ".git/objects/info/alternates").write_text(f"{common / 'objects'}\n")
        if (common / "shallow").exists():
            shutil.copyfile(common / "shallow", folder / ".git/shallow")
        tags = self.git("for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
        copy.git("update-ref", "--stdin", given=tags and f"{tags}\n")
        copy.git("config", "core.hooksPath", os.devnull)
        copy.git("config", "lfs.storage", str(common / "lfs"))
        fix = "A partial clone lacks old files. Get them with `git fetch --refetch --no-filter`."
        copy.git("checkout", "--quiet", "--detach", commit, fix=fix)
        for path, inner in self._submodules(commit):
            Repository(self.top / path)._lay_out(inner, folder / path)

    def _submodules(self, commit: str) -> Iterator[tuple[str, str]]:
        """Those that the user has checked out."""
        for path, (mode, inner) in self.files(commit).items():
            if mode == SUBMODULE and (self.top / path / ".git").exists():
                yield path, inner


def homes(paths: Iterable[str], project: str) -> list[str]:
    """The folders of a commit from which its project's modules are imported. None in an unusual layout."""
    inside = (
        path.removeprefix(f"{project}/") for path in paths if PurePosixPath(path).is_relative_to(project)
    )
    found = {
        match[1] or "."
        for match in filter(None, map(_MODULE.fullmatch, inside))
        if not _NOT_THE_PROJECTS.fullmatch(match[2] or match[3] or "")
    }
    return [str(PurePosixPath(project, home)) for home in sorted(found, reverse=True)]


def out_of_reach(paths: Collection[str], project: str) -> list[str]:
    """The Python files of packages that no home leads to, as under `backend/`. Only an install finds them."""
    found = [PurePosixPath(home) for home in homes(paths, project)]
    packages = {PurePosixPath(path).parent for path in paths if path.endswith("/__init__.py")}
    tops = [
        package
        for package in packages
        if package.is_relative_to(project)
        and package.parent not in packages
        and package.parent not in found
        and not any(map(_NOT_THE_PROJECTS.fullmatch, package.relative_to(project).parts))
    ]
    lost = tuple(
        f"{top}/" for top in tops if not any(top.is_relative_to(home) for home in found if home.name)
    )
    return [path for path in paths if path.endswith(".py") and path.startswith(lost)]
