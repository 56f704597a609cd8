"""pyproject.toml, in the standard's form and in Poetry's."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from envlag.pastes import pip_lines, poetry_specs
from envlag.pastes.document import Document, Table, address_in, names
from envlag.pastes.needs import both, settled
from envlag.pastes.paste import MAX_PACKAGES, Listed, NoPackages
from envlag.text.nodes import shown

_UNUSED = (
    ("uv", "override-dependencies"),
    ("uv", "constraint-dependencies"),
    ("pdm", "resolution"),
    ("pixi", "dependencies"),
)


def read_pyproject(document: Document) -> None:
    project = Project(document)
    document.offers(project.extras, project.groups)
    document.listing.packages += project.requirements()
    document.listing.requires_python = project.requires_python
    for tool, key in _UNUSED:
        if key in project.tools[tool]:
            what = f"`tool.{tool}.{key}` is not used. The project's lock file has its result."
            document.listing.remarks.append((document.line(key), what))
    for tool, key in (("uv", "index"), ("poetry", "source"), ("pdm", "source")):
        for index in project.tools[tool].get(key, []):
            # One that is explicit serves only the packages that name it.
            is_explicit = index.get("explicit") or index.get("priority") == "explicit"
            if "url" in index and (not is_explicit or index.get("name") in project.named_indexes):
                document.add_index(document.line(index["url"]), index["url"])


class Project:
    """Each dependency is a requirement's text, `{"include-group": NAME}`, or Poetry's name and table."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.tools: dict[str, Table] = defaultdict(dict, document.data.get("tool", {}))
        project, poetry = document.data.get("project", {}), self.tools["poetry"]
        self.name = canonicalize_name(project.get("name") or poetry.get("name", ""))
        self.named_indexes: set[str] = set()
        self.extras: dict[str, list[Any]] = defaultdict(list)
        self.groups: dict[str, list[Any]] = defaultdict(list)
        self._sources = _by_name(self.tools["uv"].get("sources", {}))

        own = _by_name(poetry.get("dependencies", {}))
        python = poetry_specs.variants(own.pop("python", "*"))[-1]["version"]
        self.requires_python = project.get("requires-python", "").strip() or poetry_specs.specifier(
            poetry_specs.python(python)
        )
        if "dependencies" in project:
            self.main = _list(project["dependencies"])
            self._sources = own | self._sources  # there Poetry's table only says where they come from
        elif "dependencies" in poetry:
            self.main = [each for each in _poetry(own) if not each[1].get("optional")]
        elif project and "dependencies" not in project.get("dynamic", ()):
            self.main = []
        else:
            self.main = self._files(self.tools["setuptools"].get("dynamic", {}).get("dependencies"))

        for extra, needs in _by_name(project.get("optional-dependencies", {})).items():
            self.extras[extra] += _list(needs)
        for extra, needs in _by_name(poetry.get("extras", {})).items():
            self.extras[extra] += [each for each in _poetry(own) if each[0] in names(_list(needs))]
        dynamic = self.tools["setuptools"].get("dynamic", {}).get("optional-dependencies", {})
        for extra, files in _by_name(dynamic).items():
            self.extras[extra] += self._files(files)

        for table in (document.data.get("dependency-groups"), self.tools["pdm"].get("dev-dependencies")):
            for group, needs in _by_name(table or {}).items():
                self.groups[group] += _list(needs)
        for group, table in _by_name(poetry.get("group", {})).items():
            self.groups[group] += _poetry(_by_name(table.get("dependencies", {})))
            self.groups[group] += [{"include-group": name} for name in table.get("include-groups", ())]
        if "dev-dependencies" in poetry:
            self.groups["dev"] += _poetry(_by_name(poetry["dev-dependencies"]))
        if "dev-dependencies" in self.tools["uv"]:
            self.groups["dev"] += _list(self.tools["uv"]["dev-dependencies"])

    def _files(self, dynamic: Table | None) -> list[Any]:
        if dynamic:
            files = dynamic["file"]
            return [f"-r {name}" for name in ([files] if isinstance(files, str) else files)]
        if "dependency-groups" in self.document.data and not self.name:
            return []
        raise NoPackages(
            f"{self.document.label}:{self.document.listing.line}: this pyproject.toml does not list the"
            " project's dependencies, so only a build would tell them.",
            "Give the project's folder, its lock file or its requirements file.",
        )

    def requirements(self) -> list[Listed]:
        """The main ones, and those of the chosen extras and groups. Not the project itself."""
        choice, listing = self.document.choice, self.document.listing
        waiting = [("", "", "")]
        waiting += [("extra", name, "") for name in sorted(choice.extras)]
        waiting += [("group", name, "") for name in sorted(choice.groups)]
        found: dict[tuple[str, str], Listed] = {}
        for kind, name, condition in waiting:  # which grows as one names another
            for need in {"": {"": self.main}, "extra": self.extras, "group": self.groups}[kind].get(name, ()):
                more = []
                if isinstance(need, dict):
                    if (group := canonicalize_name(need["include-group"])) not in self.groups:
                        raise ValueError(f"the group {shown(group)} is included, but not defined")
                    more.append(("group", str(group), condition))
                elif isinstance(need, str) and need.startswith("-r "):
                    listing.includes.append((self.document.line(need[3:]), need[3:]))
                else:
                    for package in self._packages(need, condition):
                        if not package.name or package.name != self.name:
                            found.setdefault((package.spec, package.address), package)
                        else:
                            extras = sorted(names(Requirement(package.spec).extras))
                            more += [("extra", extra, package.marker) for extra in extras]
                waiting += [each for each in more if not {each, (*each[:2], "")} & {*waiting}]
                if len(found) > MAX_PACKAGES or len(waiting) > 200 or len(condition) > 2000:
                    raise ValueError(f"it passes the limit of {MAX_PACKAGES:,} packages, or an extra loops")
        return list(found.values())

    def _packages(self, need: str | tuple[str, Table], condition: str) -> Iterator[Listed]:
        if isinstance(need, str):
            line = self.document.line(need)
            package = pip_lines.requirement(line, " ".join(need.split()).removeprefix("-e "))
            if not package:
                raise ValueError(f"{shown(need)} on line {line} is not a requirement")
            sources = poetry_specs.variants(self._sources.get(package.name, {}))
        else:
            name, table = need
            line, extras = self.document.line(f"{name} ="), ",".join(table.get("extras", ()))
            text = f"{name}[{extras}]{poetry_specs.specifier(table.get('version', '*'))}"
            if not (package := pip_lines.requirement(line, text)):
                raise ValueError(f"{shown(text)} on line {line} is not a requirement")
            condition, sources = both(condition, poetry_specs.marker(table)), [table]
        chosen = self.document.choice
        for key, asked in (("extra", chosen.extras), ("group", chosen.groups)):
            sources = [each for each in sources if key not in each or canonicalize_name(each[key]) in asked]
        self.named_indexes |= {each[key] for each in sources for key in each.keys() & {"index", "source"}}
        # A member of the workspace must not be looked for on an index, where its name may be a stranger's.
        places = ("<develop>" if each.get("workspace") else address_in(each) for each in sources)
        package = replace(package, address=package.address or next(filter(None, places), ""))
        marker = settled(both(package.marker, condition), chosen.extras)
        if marker is not None and package.name:
            wanted = Requirement(f"{package.spec.split(';')[0]}{marker and ';'}{marker}")
            yield replace(package, spec=str(wanted), marker=str(wanted.marker or ""))
        elif marker is not None:
            yield package


def _by_name(table: Table) -> Table:
    return {canonicalize_name(name): value for name, value in table.items()}


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError(f"{shown(str(value))} should be a list of requirements")
    return value


def _poetry(dependencies: Table) -> list[tuple[str, Table]]:
    return [(name, each) for name, value in dependencies.items() for each in poetry_specs.variants(value)]
