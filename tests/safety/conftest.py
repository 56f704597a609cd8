import pytest

from tests.locking.conftest import home, mirror

__all__ = ["home", "mirror"]


@pytest.fixture
def summary(tmp_path, monkeypatch):
    """What GitHub would show on the job's page."""
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "step-summary.md"))
    return tmp_path / "step-summary.md"
