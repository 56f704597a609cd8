"""A paste -> the settings of an environment on conda-forge and Linux, with a warning for each change."""

import re
from collections import defaultdict
from typing import Any

from envlag.config.requirements import PackageItem, read_pip
from envlag.config.settings import KeySetting
from envlag.locking.addresses import FIND_LINKS, without_secrets
from envlag.locking.channels import name_of
from envlag.locking.specs import BLAS_PACKAGES
from envlag.model.captured import CapturedHost
from envlag.model.errors import BadInput
from envlag.model.pasted import Pasted, PastedPackage
from envlag.pastes.paste import Listed, PackageSource, Paste
from envlag.text.nodes import YamlNode, shown

OLDEST_PYTHON = "3.7"
_FLAG = "`--trust-paste`"
_FORGE = "conda-forge"
_SPEED_VARIABLE = re.compile(r"(?:OMP|GOMP|KMP|MKL|OPENBLAS|BLIS|GOTO|NUMEXPR|VECLIB)_\w+=[\w.,:-]*")
# Each is a reason to leave a package out: whether it holds for pip's too, and the names.
_LEFT_OUT = {
    "they exist only on Windows or macOS": (
        True,
        r"pywin32(-ctypes)?|pypiwin32|pywinpty|winpty|win(certstore|-inet-pton|32-setctime)|windows-curses|ucrt"
        r"|vc(14-runtime|omp14)?|vs20\d\d-.*|m2w?(64)?-.*|msys2-.*|icc-rt|libwinpthread|pyreadline3?"
        r"|(console|powershell)-shortcut|appnope|appscript|pyobjc(-.*)?|python-app|libcxx(abi)?|tensorflow-metal",
    ),
    "they belong to conda itself": (
        True,
        r"conda(-.*)?|_?anaconda([_-].*)?|(lib|micro)?mamba(py)?|menuinst|navigator-updater",
    ),
    "conda-forge brings its own where they are needed": (
        False,
        r"_.*|python-abi|ld-impl-.*|libgcc(-ng)?|libstdcxx(-ng)?|libgfortran.*|numpy-base|intel-openmp"
        r"|pytorch-mutex|cpuonly|torchtriton",
    ),
    "the framework's own build brings the CUDA libraries": (
        False,
        r"cuda(-.*|toolkit.*)?|pytorch-cuda|cudnn|nccl|magma|nsight-.*|gds-tools"
        r"|lib(cu(blas|dnn|fft|file|rand|solver|sparse)|npp|nvjpeg|nvjitlink|nvfatbin)(-dev|-static)?",
    ),
}
_PATTERNS = {reason: (pip_too, re.compile(names)) for reason, (pip_too, names) in _LEFT_OUT.items()}


class PasteTranslation:
    def __init__(self, paste: Paste, node: YamlNode, trusted: bool) -> None:
        """`node` stands for the file."""
        self.paste, self.node, self.trusted = paste, node, trusted
        self.warnings = list(paste.warnings)
        self.grouped: dict[str, list[str]] = defaultdict(list)

    def settings(self) -> list[KeySetting]:
        paste = self.paste
        if paste.platform and not paste.platform.startswith("linux"):
            self.warnings.append(
                f"It comes from {paste.platform}. Builds for this platform take their place."
            )
        wanted = [self._wanted(package) for package in paste.packages]
        self.warnings += [f"{what}: {', '.join(names)}." for what, names in self.grouped.items()]
        pairs = [*zip(paste.packages, wanted, strict=True), *((each, None) for each in paste.twins)]
        values: dict[str, Any] = {
            "python": self._python(),
            "blas": paste.blas,
            "cuda": paste.cuda,
            "conda": tuple(each for package, each in pairs if each and package.installer == "conda"),
            "pip": tuple(each for package, each in pairs if each and package.installer == "pip"),
            "host": paste.host if paste.host != CapturedHost() else None,
            **self._sources(),
            **self._variables(),
        }
        values["paste"] = Pasted(
            trusted=self.trusted,
            forms=paste.forms,
            python=paste.python,
            requires_python=paste.requires_python,
            blas=paste.blas,
            cuda=paste.cuda,
            packages=tuple(_record(package, each) for package, each in pairs if package.name),
            warnings=tuple(map(without_secrets, self.warnings)),
        )
        return [KeySetting(key, value, self.node) for key, value in values.items() if value not in (None, ())]

    def _python(self) -> str | None:
        python = self.paste.python
        if python is None and (wanted := self.paste.requires_python):
            self.warnings.append(f"It asks for Python {shown(wanted)}. Within that, its packages decide.")
        elif python is None:
            self.warnings.append("The text does not settle the Python. By default its packages decide.")
        elif tuple(map(int, python.split(".")[:2])) < (3, 7):
            self.warnings.append(
                f"Python {python} is too old for envlag, so {OLDEST_PYTHON} takes its place."
            )
            return OLDEST_PYTHON
        return python

    def _wanted(self, package: Listed) -> PackageItem | None:
        is_conda = package.installer == "conda"
        for reason, (pip_too, names) in _PATTERNS.items():
            if (is_conda or pip_too) and not package.marker and names.fullmatch(package.name):
                self.grouped[f"Left out, since {reason}"].append(package.name)
                return None
        if package.name == "python" and (self.paste.python or not is_conda):
            return None
        if is_conda and self.paste.blas and BLAS_PACKAGES.fullmatch(package.name):
            self.grouped[f"Replaced by what `blas: {self.paste.blas}` installs"].append(package.name)
            return None
        if package.address and (direct := self._direct(package)) is not package:
            return direct if isinstance(direct, PackageItem) else None
        if package.version and package.spec == package.name:
            self._warn(
                package.line, f"{shown(package.version)} is not a version, so {package.name} is unpinned."
            )
        elif "+" in (package.version or "") and not is_conda:
            what = "Builds from another index, each replaced by the plain release unless one of yours has it"
            self.grouped[what].append(f"{package.name} {package.version}")
        return PackageItem(package.spec, package.name, package.spec, self.node)

    def _direct(self, package: Listed) -> PackageItem | Listed | None:
        """The package at its address, or itself where an index must stand in, or None to leave it out."""
        address, name = package.address, package.name
        is_remote = bool(re.match(r"(?!file:)[\w+]+://", address))
        if package.built or re.match(r"file:.*/work(?:/|$)", address):
            what = "Conda's, with no version shown, each replaced by pip's release of that time"
            self.grouped[what].append(name)
            return package
        if self.trusted and address != "<develop>":
            head = re.match(r"[\w.-]*(?:\[.*?\])?", package.spec)
            text = f"{head[0] if head else name} @ {address}" if is_remote else address
            text += f" ; {package.marker}" if is_remote and package.marker else ""
            try:
                return read_pip(self.node.part(text))[0]
            except (BadInput, IndexError, ValueError):
                pass
        origin = "an editable install" if address == "<develop>" else _shown(address)
        unused = f"is not used without {_FLAG}" if is_remote and not self.trusted else "cannot be used here"
        what = f"{name or 'a package'} comes from {origin}, which {unused}."
        # A checkout may be anyone's fork, or share its name with a stranger's project. A wheel is a release.
        if package.version and ".whl" in address:
            self._warn(package.line, f"{what} The index's {package.version} takes its place.")
            return package
        self._warn(package.line, f"{what} It is left out.")
        return None

    def _sources(self) -> dict[str, tuple[str, ...]]:
        named = (
            PackageSource("channel", each.channel, each.line) for each in self.paste.packages if each.channel
        )
        first = {each.address: each for each in reversed([*self.paste.sources, *named])}
        channels, indexes = [], []
        for source in reversed(first.values()):
            address = source.address
            if address in (_FORGE, "nodefaults"):
                channels += [address] if address == _FORGE else []
                continue
            is_channel = source.kind == "channel"
            if is_channel and re.search(r"^defaults$|^main$|(?:^|/)pkgs/\w+$", address):
                self._warn(source.line, f"conda-forge takes the place of the channel {_shown(address)}.")
            elif not self.trusted:
                instead = "conda-forge takes its place" if is_channel else "Your own indexes take its place"
                self._warn(
                    source.line,
                    f"the {source.kind} {_shown(address)} is not used without {_FLAG}. {instead}.",
                )
            elif not re.fullmatch(r"https?://[\w.:@%-]+(?:/\S*)?" + (r"|\w[\w./-]*" * is_channel), address):
                self._warn(source.line, f"the {source.kind} {_shown(address)} cannot be used here.")
            elif is_channel:
                channels.append(address)
            else:
                indexes.append(address + (FIND_LINKS if source.kind == "page of links" else ""))
        if self._has_unnamed_channel():
            self.warnings.append(
                "Packages that name no channel are taken from conda-forge, whose builds may differ."
            )
        channels += [] if _FORGE in map(name_of, channels) else [_FORGE]
        return {"channels": tuple(channels) if channels != [_FORGE] else (), "indexes": tuple(indexes)}

    def _has_unnamed_channel(self) -> bool:
        unnamed = any(each.installer == "conda" and not each.channel for each in self.paste.packages)
        return unnamed and not any(source.kind == "channel" for source in self.paste.sources)

    def _variables(self) -> dict[str, str]:
        kept = {}
        for name, value in self.paste.variables.items():
            is_name = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)
            if is_name and (self.trusted or _SPEED_VARIABLE.fullmatch(f"{name}={value}")):
                kept[f"env.{name}"] = value
            else:
                self.warnings.append(f"The variable {shown(name)} is not set without {_FLAG}.")
        return kept

    def _warn(self, line: int, what: str) -> None:
        self.warnings.append(f"Line {line}: {what}")


def _shown(address: str) -> str:
    # Once the middle of a long address is cut out, its secrets can no longer be recognised.
    return shown(without_secrets(address))


def _record(package: Listed, wanted: PackageItem | None) -> PastedPackage:
    return PastedPackage(
        name=package.name,
        version=package.version,
        # One at an address is the user's to vouch for, and its address may hold a login.
        spec=package.spec if wanted and wanted.text == package.spec else "",
        conda=package.installer == "conda",
        build=package.build,
        built=package.built,
    )
