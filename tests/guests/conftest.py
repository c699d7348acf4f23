import pytest

from support import echo_runner


@pytest.fixture
def echo(monkeypatch, tmp_path):
    echo_runner.without_frida(monkeypatch)
    return echo_runner.use(monkeypatch, tmp_path)


@pytest.fixture
def sshd(start_sshd, echo):
    return start_sshd()
