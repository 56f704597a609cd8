"""Python, BLAS, CUDA and the platform, from what is said outright and else from build strings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from envlag.locking.specs import FRAMEWORKS, distribution
from envlag.model.environment import CONDA_BLAS, Blas
from envlag.model.errors import BadInput
from envlag.pastes import outputs
from envlag.pastes.passages import Line, spans
from envlag.pastes.paste import Listed

_VERSION = r"([23]\.[0-9]{1,2}(?:\.[0-9]{1,3})?)\b"
_PYTHON_CLUES = (
    rf"(?i)^\W*python(?: version)?[^\w<>!]{{1,6}}{_VERSION}\W*$",
    # Not the end of a package's name, as in `opencv-python==3.4.2`.
    rf"(?i)(?<![\w.-])python[ -]?(?:version)?[ :=]*{_VERSION}",
    r"-cp(3[0-9]{1,2})-cp3",
)
_PLATFORM_CLUES = {
    "win": r"(?i)^(?:OS: .*Windows|pywin32\b|vs2015_runtime\b)|file:///[A-Z]:",
    "osx": r"^(?:OS: macOS|appnope\b[^;]*$|libcxx\b)",
}


@dataclass
class Clues:
    packages: Sequence[Listed]
    lines: Sequence[Line]
    """Those outside lock files, which name every Python and every platform."""
    label: str
    remarks: list[tuple[int, str]] = field(default_factory=list)

    def _named(self, *names: str) -> Iterator[Listed]:
        return (each for name in names for each in self.packages if each.name == name)

    def _guess(self, line: int, what: str) -> None:
        self.remarks.append((line, f"{what} is inferred from this line."))

    def python(self) -> str | None:
        stated = [(p.line, m[0]) for p in self._named("python") if (m := re.match(_VERSION, p.version or ""))]
        stated += outputs.matches(self.lines, rf"^Python version: {_VERSION} \(")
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
        for clues in (built, *(outputs.matches(self.lines, pattern) for pattern in _PYTHON_CLUES)):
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
        clues.append(outputs.configured_blas(self.lines))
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
        clues = outputs.matches(self.lines, r"^CUDA used to build PyTorch: (\d+\.\d+|None)")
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
        if found := outputs.matches(self.lines, said):
            return found[0][1]
        lines = [(number, text.lstrip("- ")) for number, text in self.lines if ";" not in text]
        return next((name for name, clue in _PLATFORM_CLUES.items() if _any(lines, clue)), None)


def _any(lines: Sequence[Line], pattern: str) -> bool:
    return any(map(re.compile(pattern).search, (text for _, text in lines)))


def _minor(version: str) -> tuple[str, ...]:
    return tuple(version.split(".")[:2])
