"""Reaching a guest as the user's own `ssh` would: its configuration, keys and known_hosts."""

import base64
import socket
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.sshd import keygen, public
from twinrun.errors import GuestError, UsageError
from twinrun.guests import ssh_hosts
from twinrun.guests.ssh import Connection


def reached_port(guest, trust=None):
    with Connection(guest, trust) as connection:
        return int(connection.run("printenv SSH_CONNECTION", b"", 60)[0].split()[-1])


def authorize(sshd, key):
    sshd.authorized_keys.write_text(public(key) + "\n")
    return key


@pytest.fixture
def agent(tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("a") / "s"
    with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()  # It prints its socket's name once it listens there.
        monkeypatch.setenv("SSH_AUTH_SOCK", str(path))
        yield lambda key: subprocess.run(["ssh-add", "-q", key], check=True)
        process.terminate()


def test_an_alias_is_found_in_an_included_file(sshd, tmp_path):
    (tmp_path / "vm.conf").write_text(sshd.stanza())
    sshd.config.write_text(f"Include {tmp_path}/*.conf\n")
    assert reached_port(sshd.guest()) == sshd.port


def test_a_guests_own_port_and_key_win_over_the_config(sshd, tmp_path, closed_port):
    key = authorize(sshd, keygen(tmp_path / "my key", "rsa"))
    sshd.config.write_text(sshd.stanza(f"Port {closed_port}"))
    assert reached_port(sshd.guest(port=sshd.port, key=key)) == sshd.port


def test_the_cipher_is_aes_gcm(start_sshd):
    sshd = start_sshd(settings="LogLevel DEBUG")
    reached_port(sshd.guest())
    assert "client->server cipher: aes128-gcm" in sshd.log.read_text()


def test_a_fault_in_the_ssh_config_is_reported_with_its_line(sshd):
    sshd.config.write_text("Host vm\n  HostNme x\n")
    with pytest.raises(UsageError, match="line 2"):
        Connection(sshd.guest())


def test_a_key_in_the_agent_logs_in_unless_only_named_keys_may(sshd, agent, tmp_path):
    agent(authorize(sshd, keygen(tmp_path / "held")))
    sshd.config.write_text(sshd.stanza("IdentityAgent SSH_AUTH_SOCK"))
    assert reached_port(sshd.guest()) == sshd.port
    sshd.config.write_text(sshd.stanza("IdentityAgent SSH_AUTH_SOCK", "IdentitiesOnly yes"))
    with pytest.raises(UsageError, match="key was refused"):
        Connection(sshd.guest())


def test_an_encrypted_key_asks_for_ssh_add_and_then_works_among_many(sshd, agent, tmp_path):
    for number in range(7):
        agent(keygen(tmp_path / f"other{number}"))
    subprocess.run(["cp", "-p", sshd.key, tmp_path / "clear"], check=True)
    subprocess.run(["ssh-keygen", "-p", "-a", "1", "-N", "secret words", "-f", sshd.key], check=True)
    with pytest.raises(UsageError, match=r"key is encrypted.*ssh-add"):
        Connection(sshd.guest())
    agent(tmp_path / "clear")
    sshd.config.write_text(sshd.stanza("IdentityAgent SSH_AUTH_SOCK"))
    assert reached_port(sshd.guest()) == sshd.port


def test_each_key_that_failed_is_named_with_its_reason(sshd, tmp_path):
    authorize(sshd, keygen(tmp_path / "other"))
    (tmp_path / "junk").write_text("PuTTY-User-Key-File-3")
    with pytest.raises(UsageError, match=r"(?s)junk cannot be read.*key was refused.*authorized_keys"):
        Connection(sshd.guest(key=tmp_path / "junk"))
    with pytest.raises(UsageError, match="absent, does not exist"):
        Connection(sshd.guest(key=tmp_path / "absent"))


def test_a_chain_of_jump_hosts_is_followed_in_order(start_sshd):
    last = start_sshd("vm")
    middle = start_sshd("middle", settings=f"PermitOpen 127.0.0.1:{last.port}")
    first = start_sshd("first", settings=f"PermitOpen 127.0.0.1:{middle.port}")
    for config in (
        last.stanza(f"ProxyJump first,middle:{middle.port}") + middle.stanza(),
        last.stanza("ProxyJump middle") + middle.stanza("ProxyJump first"),
    ):
        last.config.write_text(config + first.stanza())
        assert reached_port(last.guest()) == last.port
    assert [server.log.read_text().count("Accepted") for server in (first, middle, last)] == [2, 2, 2]
    last.stop()
    with pytest.raises(GuestError, match=f"Cannot reach 127.0.0.1 port {last.port}"):
        Connection(last.guest())


def test_a_tunnel_closes_although_its_jump_host_takes_no_more_writes(sshd, start_sshd, monkeypatch):
    def lost(data):
        raise EOFError

    gate = start_sshd("gate")
    sshd.config.write_text(sshd.stanza("ProxyJump gate") + gate.stanza())
    with Connection(sshd.guest()) as connection:
        carrier, carried = connection._transports
        monkeypatch.setattr(carrier.packetizer, "write_all", lost)
        carried.sock.close()
        assert carried.sock.closed


def test_a_jump_host_that_jumps_through_itself_is_refused(sshd):
    sshd.config.write_text("Host vm\n ProxyJump a\nHost a\n ProxyJump vm\n")
    with pytest.raises(UsageError, match="jump hosts"):
        Connection(sshd.guest())


def test_a_proxy_command_carries_the_connection(sshd, start_sshd):
    gate = start_sshd("gate")
    sshd.config.write_text(sshd.stanza(f"ProxyCommand ssh -F {gate.config} -W %h:%p gate"))
    assert reached_port(sshd.guest()) == sshd.port
    assert "Accepted" in gate.log.read_text()
    gate.stop()
    with pytest.raises(GuestError, match=r"ProxyCommand .* said: .*refused"):
        Connection(sshd.guest())


def test_a_refused_connection_names_the_host_and_the_port(sshd):
    sshd.stop()
    with pytest.raises(GuestError, match=f"port {sshd.port} for the guest vm: Connection refused"):
        Connection(sshd.guest())


def test_a_server_that_never_speaks_times_out(sshd):
    sshd.config.write_text(sshd.stanza("ConnectTimeout 1"))
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(GuestError, match="within 1 s"):
        Connection(sshd.guest(port=silent.getsockname()[1]))


def test_an_unknown_host_gets_no_login_whatever_the_config_says(sshd):
    sshd.known_hosts.unlink()
    sshd.config.write_text(sshd.stanza("StrictHostKeyChecking no"))
    fingerprint = subprocess.check_output(["ssh-keygen", "-lf", sshd.host_key], text=True).split()[1]
    with pytest.raises(UsageError) as raised:
        Connection(sshd.guest())
    assert f"--fingerprint {fingerprint} " in raised.value.fix
    assert "Accepted" not in sshd.log.read_text()


def test_an_accepted_key_is_kept_where_ssh_finds_it_too(sshd):
    sshd.known_hosts.write_text("# no line break at the end")
    reached_port(sshd.guest(), lambda hop, key: True)
    assert reached_port(sshd.guest()) == sshd.port
    subprocess.run(["ssh", "-F", sshd.config, "-oStrictHostKeyChecking=yes", "vm", "true"], check=True)


def test_a_hashed_entry_is_found(sshd):
    subprocess.run(["ssh-keygen", "-H", "-f", sshd.known_hosts], check=True)
    assert sshd.known_hosts.read_text().startswith("|1|")
    assert reached_port(sshd.guest()) == sshd.port


def test_an_entry_for_another_port_does_not_count_but_a_host_key_alias_does(sshd):
    sshd.known_hosts.write_text(f"127.0.0.1,vm140 {public(sshd.host_key)}\n")
    with pytest.raises(UsageError, match="not in known_hosts"):
        Connection(sshd.guest())
    sshd.config.write_text(sshd.stanza("HostKeyAlias vm140"))
    assert reached_port(sshd.guest()) == sshd.port


def test_a_host_known_by_one_of_its_keys_is_asked_for_that_one(start_sshd, tmp_path):
    older = keygen(tmp_path / "older", "rsa")
    sshd = start_sshd(settings=f"HostKey {older}")
    sshd.known_hosts.write_text(f"[127.0.0.1]:{sshd.port} {public(older)}\n")
    assert reached_port(sshd.guest()) == sshd.port


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa"])
def test_a_changed_key_is_refused_even_by_one_who_would_accept_any(sshd, tmp_path, kind):
    sshd.known_hosts.write_text(f"\n[127.0.0.1]:{sshd.port} {public(keygen(tmp_path / 'old', kind))}\n")
    with pytest.raises(UsageError, match=r"has changed.*known hosts, line 2"):
        Connection(sshd.guest(), lambda hop, key: True)


def test_a_revoked_key_is_refused(sshd):
    sshd.known_hosts.write_text(sshd.known_hosts.read_text() + f"@revoked * {public(sshd.host_key)}\n")
    with pytest.raises(UsageError, match="revoked"):
        Connection(sshd.guest())


@pytest.mark.parametrize(
    ("hosts", "matches"),
    [
        ("a,VM1", True),
        ("vm?", True),
        ("*,!vm1", False),
        ("vm", False),
        ("[vm1]:2", False),
        ("@cert-authority *", False),
        ("# vm1", False),
    ],
)
def test_patterns_in_known_hosts_match_as_in_ssh(hosts, matches):
    assert bool(ssh_hosts.parse(f"{hosts} ssh-ed25519 AAAA\r\n", "vm1", "file")) == matches


@given(st.lists(st.text("|1@#*! =A\té") | st.text()), st.binary(min_size=1))
def test_junk_in_known_hosts_never_hides_a_good_line(junk, blob):
    text = "\n".join([*junk, f"vm kind {base64.b64encode(blob).decode()}"])
    assert ssh_hosts.parse(text, "vm", "file")[-1].key == ssh_hosts.HostKey("kind", blob)
