"""Python, BLAS, CUDA and the host: from what a paste says outright, its tools' output and its builds."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from envlag.locking.specs import FRAMEWORKS, distribution
from envlag.locking.wheels import Target
from envlag.model.captured import CapturedHost
from envlag.model.environment import CONDA_BLAS, Blas
from envlag.model.errors import BadInput
from envlag.model.pasted import USUAL_MINOR
from envlag.pastes import dumps
from envlag.pastes.passages import NumberedLine, spans
from envlag.pastes.paste import MINORS, Listed, ThreadPool

_VERSION = r"([23]\.[0-9]{1,2}(?:\.[0-9]{1,3})?)\b"
_PYTHON_CLUES = (
    rf"{_VERSION}\+? (?:\((?:main|default|tags/)|\| ?packaged by|\|Anaconda)",  # sys.version
    rf"(?i)^\W*python(?: version)?[^\w<>!]{{1,6}}{_VERSION}\W*$",
    # Not the end of a package's name, as in `opencv-python==3.4.2`.
    rf"(?i)(?<![\w.-])python[ -]?(?:version)?[ :=]*{_VERSION}",
    r"-cp(3[0-9]{1,2})-cp3",
)
_PLATFORM_CLUES = {
    "win": r"(?i)^(?:(?:OS|platform|machine) ?: .*Windows|pywin32\b|vs2015_runtime\b)|file:///[A-Z]:",
    "osx": r"^(?:(?i:OS|platform|machine) ?: (?:macOS|.*Darwin)|appnope\b[^;]*$|libcxx\b)",
}
_POOL_FIELD = re.compile(
    r"""\b(user_api|internal_api|num_threads|prefix|filepath|version|threading_layer|architecture)"""
    r"""['"]?: *(?:'([^']*)'|"([^"]*)"|([^\s,}]+))"""
)
_HOST = {
    "driver": r"(?:Driver Version|Nvidia driver version) *: *(\d[\d.]+)",
    "driver_cuda": r"Driver Version.*CUDA Version: *(\d+\.\d+)",
    "system": r"^OS: *(\S.*)",
    "cpu": r"^Model name: *(\S.*)",
    "machine": r"^Architecture: *(\w+)$",
}
_GPU = re.compile(
    r"^\| +\d+ +(\S.*?) +(?:On|Off|WDDM|TCC) +\||^(?:GPU models and configuration: )?GPU \d+: ([^(]+)"
)
_OLD_SECTIONS: dict[str, Blas] = {
    "blas_mkl_info": "mkl",
    "blis_info": "blis",
    "openblas64__info": "pip",
    "openblas_info": "openblas",
    "accelerate_info": "accelerate",
}
_BUILT_WITH: dict[str, Blas] = {
    "scipy-openblas": "pip",
    "openblas64": "pip",
    "openblas": "openblas",
    "mkl": "mkl",
    "accelerate": "accelerate",
    "blis": "blis",
    "none": "none",
}


@dataclass
class Clues:
    packages: Sequence[Listed]
    lines: Sequence[NumberedLine]
    """Those outside lock files, which name every Python and every platform."""
    label: str
    remarks: list[tuple[int, str]] = field(default_factory=list)

    def _named(self, *names: str) -> Iterator[Listed]:
        return (each for name in names for each in self.packages if each.name == name)

    def _guess(self, line: int, what: str) -> None:
        self.remarks.append((line, f"{what} is inferred from this line."))

    def python(self) -> str | None:
        stated = [(p.line, m[0]) for p in self._named("python") if (m := re.match(_VERSION, p.version or ""))]
        stated += _matches(self.lines, rf"^Python version: {_VERSION} \(")
        for line, version in stated[1:]:
            if _minor(version) != _minor(stated[0][1]):
                raise BadInput(
                    f"{self.label}:{line}: there are two versions of Python:"
                    f" {stated[0][1]} on line {stated[0][0]}, and {version} on line {line}",
                    "Keep one. If the text holds two environments, save each in a file of its own.",
                )
        if stated:
            return max((version for _, version in stated), key=len)
        builds = (re.search(r"(?:py|cp)(3\.?[0-9]{1,2})(?![0-9])", p.build) for p in self.packages)
        built = [(p.line, match[1]) for p, match in zip(self.packages, builds, strict=True) if match]
        rows = dumps.rows(dumps.plain(self.lines))
        pythons = ((row.line, row.value) for row in rows if row.label.lower() == "python")
        labelled = _matches(list(pythons), f"^{_VERSION}")
        for clues in (built, labelled, *(_matches(self.lines, pattern) for pattern in _PYTHON_CLUES)):
            found = [(line, text if "." in text else f"3.{text[1:]}") for line, text in clues]
            if len({_minor(version) for _, version in found}) > 1:
                where = spans(line for line, _ in found)
                self.remarks.append((0, f"Different Pythons are named on {where}, so none is taken."))
                return None
            if found:
                line, version = max(found, key=lambda clue: len(clue[1]))
                self._guess(line, f"Python {version}")
                return version
        return None

    def blas(self, loaded: tuple[int, Blas] | None, *, from_wheels: bool) -> Blas | None:
        """`loaded` is what threadpoolctl saw. `from_wheels`: the text tells pip's packages from conda's."""
        numpy = next(self._named("numpy"), None)
        if numpy is None and not any(each.installer == "conda" for each in self.packages):
            return None
        clues = [loaded]
        if numpy and numpy.installer == "pip" and from_wheels and not numpy.address:
            clues.append((numpy.line, "pip"))
        switches = self._named("libblas", "blas", "libcblas", "liblapack", "numpy")
        clues += [(p.line, blas) for p in switches for blas in CONDA_BLAS if blas in p.build]
        clues.append(_configured_blas(self.lines))
        libraries: dict[str, Blas] = {"nomkl": "openblas", "libopenblas": "openblas", "openblas": "openblas"}
        libraries |= {"blis": "blis", "mkl-fft": "mkl", "mkl-service": "mkl", "mkl": "mkl"}
        # pip's `mkl` comes with torch on Windows, and numpy does not call it.
        held = (p for p in self._named(*libraries) if p.installer == "conda" or p.name != "mkl")
        clues += [(p.line, libraries[p.name]) for p in held if numpy]
        if clue := next(filter(None, clues), None):
            self._guess(clue[0], "BLAS pip (numpy's wheel)" if clue[1] == "pip" else f"BLAS {clue[1]}")
            return clue[1]
        if numpy:
            default = "pip's wheel" if numpy.installer == "pip" else "conda-forge's default"
            self.remarks.append((0, f"The text does not show which BLAS numpy calls. It gets {default}."))
        return None

    def cuda(self) -> str | None:
        """The framework's own build decides, since toolkits of other versions often lie beside it."""
        frameworks = [each for each in self.packages if distribution(each.name) in FRAMEWORKS]
        clues = _matches(self.lines, r"^CUDA used to build PyTorch: (\d+\.\d+|None)")
        for package in frameworks:
            tag = f"{package.build} {(package.version or '').partition('+')[2]}"
            if match := re.search(r"cu(?:da)?_?(1\d|[89])\.?(\d)", tag):
                clues.append((package.line, f"{match[1]}.{match[2]}"))
            elif "cpu" in tag and distribution(package.name) == "torch":
                clues.append((package.line, "None"))
        clues += [(package.line, "None") for package in self._named("cpuonly")]
        runtimes = ("nvidia-cuda-runtime", *(f"nvidia-cuda-runtime-cu{major}" for major in (13, 12, 11)))
        if not clues and len(several := list(self._named(*runtimes))) > 1:
            self.remarks.append((several[0].line, "Several CUDA runtimes are listed, so CUDA is unknown."))
            return None
        for package in self._named(*runtimes, "pytorch-cuda", "cudatoolkit", "cuda-cudart", "cuda-version"):
            if match := re.match(r"\d{1,2}\.\d", package.version or ""):
                clues.append((package.line, match[0]))
        clues += [
            (p.line, f"{m[1]}") for p in self.packages if (m := re.fullmatch(r"cupy-cuda(1\d)x", p.name))
        ]
        if not clues or clues[0][1] == "None":
            return None
        self._guess(clues[0][0], f"CUDA {clues[0][1]}")
        return clues[0][1]

    def platform(self) -> str | None:
        said = r"(?:^# platform: |/(?=[\w-]++/[^/\s]+\.(?:conda|tar\.bz2)))((?:linux|osx|win)-\w+)"
        if found := _matches(self.lines, said):
            return found[0][1]
        lines = [(number, text.lstrip("- ")) for number, text in self.lines if ";" not in text]
        return next((name for name, clue in _PLATFORM_CLUES.items() if _any(lines, clue)), None)


def _allowed_pythons(requires_python: str) -> list[str]:
    """The minor versions in the range, each with the patch release if it allows only one."""
    found = []
    for minor in MINORS:
        patches = (f"3.{minor}.{patch}" for patch in range(30))
        if allowed := [each for each in patches if Target(each, "linux-64").allows(requires_python)]:
            found.append(allowed[0] if len(allowed) == 1 else f"3.{minor}")
    return found


def only_python(requires_python: str) -> str | None:
    allowed = _allowed_pythons(requires_python) if requires_python else []
    return allowed[0] if len(allowed) == 1 else None


def usual_python(requires_python: str) -> str | None:
    """Where the range bars the default: what a lock takes, unless another has wheels for more pins."""
    allowed = _allowed_pythons(requires_python) if requires_python else []
    older = [each for each in allowed if int(_minor(each)[1]) <= USUAL_MINOR]
    nearest = next(iter([*reversed(older), *allowed]), None)
    return None if nearest == f"3.{USUAL_MINOR}" else nearest


def _any(lines: Sequence[NumberedLine], pattern: str) -> bool:
    return any(map(re.compile(pattern).search, (text for _, text in lines)))


def _minor(version: str) -> tuple[str, ...]:
    return tuple(version.split(".")[:2])


def _matches(lines: Sequence[NumberedLine], pattern: str) -> list[NumberedLine]:
    """The first group of each match."""
    search = re.compile(pattern).finditer
    return [(number, match[1]) for number, text in lines for match in search(text)]


def thread_pools(lines: Sequence[NumberedLine]) -> list[tuple[int, ThreadPool]]:
    """As a Python list, as JSON, or as scikit-learn prints them."""
    records: list[tuple[int, dict[str, str]]] = []
    last = -2
    for number, text in lines:
        for part, piece in enumerate(text.split("{")):
            for key, *values in _POOL_FIELD.findall(piece):
                if part or number > last + 1 or key in records[-1][1]:
                    records.append((number, {}))
                records[-1][1][key], last, part = "".join(values), number, 0
    pools = []
    for number, fields in records:
        if "internal_api" in fields:
            threads = fields.pop("num_threads", "")
            known = {key: value for key, value in fields.items() if value not in ("None", "null")}
            count = int(threads) if re.fullmatch("[0-9]{1,6}", threads) else None
            pools.append((number, ThreadPool(**{"internal_api": ""} | known, num_threads=count)))
    return pools


def numpy_pool(pools: Sequence[tuple[int, ThreadPool]]) -> tuple[int, ThreadPool, Blas] | None:
    """The BLAS that numpy loaded. scipy's and torch's wheels bring their own."""
    for number, pool in pools:
        if re.search(r"numpy(?:\.libs|[\\/]+\.(?:dy)?libs)", pool.filepath):
            return number, pool, "pip"
    kinds: tuple[Blas, ...] = ("openblas", "mkl", "blis")
    outside = ((number, pool) for number, pool in pools if "-packages" not in pool.filepath)
    return next(((n, pool, kind) for n, pool in outside for kind in kinds if pool.internal_api == kind), None)


def _configured_blas(lines: Sequence[NumberedLine]) -> tuple[int, Blas] | None:
    """conda-forge's numpy says only `blas`, whichever it calls, and that gives None."""
    for index, (number, text) in enumerate(lines):
        heading = text.strip("\"': {")
        if heading in _OLD_SECTIONS or heading == "blas":
            below = " ".join(text for _, text in lines[index + 1 : index + 9])
            if heading in _OLD_SECTIONS and below.startswith("libraries"):
                return number, _OLD_SECTIONS[heading]
            if heading == "blas" and (name := re.search(r"""\bname["']?: *["']?([\w-]+)""", below)):
                return next(((number, b) for key, b in _BUILT_WITH.items() if name[1].startswith(key)), None)
    return None


def host(lines: Sequence[NumberedLine], pool: ThreadPool | None) -> CapturedHost:
    fields: dict[str, object] = {
        key: found[0][1] for key, pattern in _HOST.items() if (found := _matches(lines, pattern))
    }
    gpus = [match for _, text in lines if (match := _GPU.search(text))]
    fields["gpus"] = [m[1] for m in gpus if m[1]] or [m[2].strip() for m in gpus]
    if cores := _matches(lines, r"^CPU\(s\): *([1-9][0-9]{0,4})$"):
        fields["cores"] = int(cores[0][1])
    if pool:
        fields |= {
            "blas": f"{pool.internal_api} {pool.version}".strip(),
            "blas_kernel": pool.architecture or None,
        }
    return CapturedHost.model_validate(fields)
