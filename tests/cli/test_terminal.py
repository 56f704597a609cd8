import threading

from envlag.cli import terminal


def test_a_log_names_the_innermost_quiet_step_once_it_has_been_silent_for_a_while(monkeypatch):
    screen, said, spoke = terminal.Terminal(as_json=False), [], threading.Event()
    monkeypatch.setattr(screen, "say", lambda text: (said.append(text), spoke.set()))
    monkeypatch.setattr(terminal, "_LONGEST_SILENCE", 3600)
    with screen.step("Quick", quiet=True), screen.step("Loud"):
        assert said == ["Loud ..."]
    spoke.clear()
    monkeypatch.setattr(terminal, "_LONGEST_SILENCE", 0.04)
    screen._spoke = float("inf")
    with screen.step("Outer", quiet=True), screen.step("Inner", quiet=True):
        screen._spoke = 0
        assert spoke.wait(60) and said == ["Loud ...", "Inner ..."]
