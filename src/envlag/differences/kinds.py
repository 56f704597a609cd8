"""The table of the kinds of difference. A new kind is one class, and its place in this table."""

from envlag.differences.kind import Change, Kind
from envlag.differences.origins import Commit, Host
from envlag.differences.packages import Blas, Cuda, OnePackage, Python
from envlag.differences.settings import Base, Limit, Mount, Network, Parameter, System, Variable
from envlag.differences.slots import Locked
from envlag.model.difference import Difference

_KINDS: tuple[Kind, ...] = (
    Commit(),
    Host(),
    Python(),
    Blas(),
    Cuda(),
    OnePackage(),
    Base(),
    System(),
    Variable(),
    Limit(),
    Mount(),
    Network(),
    Parameter(),
)


def changes(before: Locked, after: Locked) -> list[Change]:
    """Everything in which two environments differ."""
    found: list[Change] = []
    claimed = frozenset[str]()
    for kind in _KINDS:
        found += kind.list(before, after, claimed)
        claimed |= kind.claims(before, after)
    return found


def differences(before: Locked, after: Locked) -> tuple[Difference, ...]:
    return tuple(change.difference for change in changes(before, after))


def unasked(before: Locked, after: Locked) -> tuple[Difference, ...]:
    """The differences that the solver brought along with those that the two environments ask for."""
    one, other = before.environment, after.environment
    if one.as_of != other.as_of or one.existing != other.existing:
        return ()
    return tuple(
        each.difference for each in changes(before, after) if not each.kind.is_asked(each, before, after)
    )


def kind_of(difference: Difference) -> Kind:
    return next(kind for kind in _KINDS if kind.name == difference.kind)


def describe(difference: Difference) -> str:
    """`numpy 1.26.4 -> 2.1.0`."""
    kind = kind_of(difference)
    before, after = map(kind.spelled, (difference.before, difference.after))
    return f"{kind.label(difference.name)} {before} -> {after}"


def setting(difference: Difference, side: str | None) -> str:
    return kind_of(difference).setting(difference.name, side)
