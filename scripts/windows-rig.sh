#!/bin/bash
# An emulated x86 machine that passes for a Windows guest: sshd, a desktop, Wine and Windows Python.
#
#   windows-rig.sh up             build it if need be (Debian, root, micromamba), boot it, wait for it
#   windows-rig.sh down           switch it off
#   windows-rig.sh ssh [COMMAND]  run a command in cmd.exe
#   windows-rig.sh admin [COMMAND]  run a command in the Linux underneath
#
# It lives in $TWINRUN_RIG and listens on 127.0.0.1:$TWINRUN_RIG_PORT.
set -euo pipefail
RECIPE=$(cd "$(dirname "$0")/rig" && pwd)
RIG=${TWINRUN_RIG:-${XDG_CACHE_HOME:-$HOME/.cache}/twinrun-rig}
PORT=${TWINRUN_RIG_PORT:-22922}
BOOT_SECONDS=3600 # The first boot installs Wine, and in CI it shares the processors with the other tests.
mkdir -p "$RIG" && cd "$RIG"

login() { ssh -F ssh_config "$@"; }

# The check of the command line keeps a stale file from naming someone else's process.
running() { [[ -e qemu.pid ]] && grep -qs twinrun-rig "/proc/$(<qemu.pid)/cmdline"; }

install_tools() {
  hash mmdebstrap qemu-system-x86_64 mke2fs xz ssh 2>/dev/null && return
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends \
    mmdebstrap debian-archive-keyring qemu-system-x86 e2fsprogs xz-utils openssh-client
}

build_disk() {
  local recipe
  recipe=$(cat "$RECIPE/build-disk.sh" "$RECIPE/guest/settings.reg" | sha256sum)
  [[ -e recipe && $(<recipe) == "$recipe" ]] && return
  echo "Building the rig in $PWD" >&2
  rm -f recipe
  apt-get update -qq
  "$RECIPE/build-disk.sh"
  echo "$recipe" > recipe
}

# The guest's scripts and keys go on a small disk of their own, so changing one costs no rebuild.
# It is of another kind than the first, because the kernel numbers two NVMe disks in either order.
build_settings() {
  local name
  for name in key host_key; do [[ -e $name ]] || ssh-keygen -q -t ed25519 -N '' -f $name; done
  rm -rf settings settings.img
  cp -r "$RECIPE/guest" settings
  cp key.pub host_key settings
  mke2fs -q -t ext4 -d settings settings.img 8M > /dev/null
  echo "[127.0.0.1]:$PORT $(<host_key.pub)" > known_hosts
  cat > ssh_config <<CONFIG
Host rig
  User player
Host rig-admin
  User root
Host rig rig-admin
  HostName 127.0.0.1
  Port $PORT
  IdentityFile "$PWD/key"
  IdentitiesOnly yes
  UserKnownHostsFile "$PWD/known_hosts"
  BatchMode yes
  ConnectTimeout 120
  LogLevel error
CONFIG
}

boot() {
  # Emulation is faster with one processor, which needs no memory barriers, and with fixed addresses
  # (norandmaps), at which libraries are translated only once.
  local accelerator=tcg processors=1
  [[ $(uname -m) == x86_64 && -w /dev/kvm ]] && accelerator=kvm processors=2
  qemu-system-x86_64 -name twinrun-rig -accel $accelerator -cpu Nehalem -smp $processors -m 3072 \
    -display none -serial file:serial.log -no-reboot -daemonize -pidfile qemu.pid -kernel vmlinuz \
    -append 'root=/dev/nvme0n1 rw rootwait init=/init console=ttyS0 quiet mitigations=off norandmaps panic=-1' \
    -drive file=disk.img,format=raw,if=none,id=disk,cache=unsafe -device nvme,drive=disk,serial=1 \
    -drive file=settings.img,format=raw,if=virtio \
    -nic "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:$PORT-:22"
}

up() {
  if ! running; then
    install_tools
    build_disk
    build_settings
    boot
  fi
  SECONDS=0
  until login -n -o ConnectTimeout=10 rig-admin test -e /run/desktop 2>/dev/null; do
    if ! running || ((SECONDS > BOOT_SECONDS)); then
      echo "The rig did not start. Its console is in $PWD/serial.log" >&2
      exit 1
    fi
    sleep 3
  done
  echo "The rig is up: ssh -F $PWD/ssh_config rig" >&2
}

down() {
  running || return 0
  login -n -o ConnectTimeout=10 rig-admin '. /rig/wine-env; wineserver -k; sync' || true
  kill "$(<qemu.pid)"
  while running; do sleep 0.2; done
}

case ${1:-} in
  up | down) "$1" ;;
  ssh) login rig "${@:2}" ;;
  admin) login rig-admin "${@:2}" ;;
  *) echo "usage: $0 up | down | ssh [COMMAND] | admin [COMMAND]" >&2; exit 2 ;;
esac
