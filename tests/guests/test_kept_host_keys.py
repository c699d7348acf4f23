"""An ssh config that has ssh forget host keys, as Vagrant's does. twinrun then keeps and checks them itself."""

import sys

import pytest

from twinrun.errors import UsageError
from twinrun.guests import registry
from twinrun.guests.enrolment import remove_guest
from twinrun.guests.ssh import Connection

VAGRANT = ("StrictHostKeyChecking no", "PasswordAuthentication no", "IdentitiesOnly yes", "LogLevel FATAL")


def reach(sshd, name="box", trust=None):
    Connection(sshd.guest(name), trust).close()


@pytest.mark.parametrize("nowhere", ["/dev/null", "NUL", "none"])
def test_the_accepted_key_is_kept_and_checked_from_then_on(sshd, nowhere):
    sshd.config.write_text(sshd.stanza(f"UserKnownHostsFile {nowhere}", *VAGRANT))
    with pytest.raises(UsageError, match="was not accepted"):
        reach(sshd)
    reach(sshd, trust=lambda hop, key: True)
    reach(sshd)


def test_a_key_belongs_to_its_guest_whatever_its_port_until_the_guest_is_removed(start_sshd):
    first, second = start_sshd("one"), start_sshd("two")
    for sshd in (first, second):
        sshd.config.write_text(sshd.stanza("UserKnownHostsFile /dev/null", *VAGRANT))
    reach(first, trust=lambda hop, key: True)
    reach(second, "other", lambda hop, key: True)
    with pytest.raises(UsageError, match=r"has changed.*host-keys/box/guest, line 1"):
        reach(second, trust=lambda hop, key: True)
    registry.add(registry.new("box", "one", ssh_config=first.config, python=sys.executable))
    remove_guest("box", forget=True)
    reach(second, trust=lambda hop, key: True)


def test_a_changed_key_is_refused_although_the_systems_file_lists_it_for_that_port(start_sshd, tmp_path):
    first, second = start_sshd("one"), start_sshd("two")
    shared = tmp_path / "shared_hosts"
    first.config.write_text(first.stanza("UserKnownHostsFile /dev/null", *VAGRANT))
    second.config.write_text(second.stanza(f"UserKnownHostsFile {shared}"))
    reach(first, trust=lambda hop, key: True)
    reach(second, "other", lambda hop, key: True)
    second.config.write_text(second.stanza("UserKnownHostsFile /dev/null", f"GlobalKnownHostsFile {shared}"))
    reach(second, "other")
    with pytest.raises(UsageError, match="has changed"):
        reach(second)


def test_a_config_that_powershell_saved_is_refused_with_the_cause(sshd):
    sshd.config.write_text(sshd.stanza(*VAGRANT), "utf-16")
    with pytest.raises(UsageError, match="is in UTF-16"):
        reach(sshd)
