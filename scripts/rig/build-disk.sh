#!/bin/bash
# Builds disk.img and vmlinuz in the current folder: x86 Debian with sshd, Xvfb, Wine, and Python for both systems.
# Packages are only unpacked, so nothing foreign runs on the host and it needs no binfmt handler.
set -euo pipefail

unpack_debian() {
  local mirror packages=(
    wine wine64 wine32:i386 fonts-wine xvfb x11-xkb-utils xkb-data openssh-server
    busybox-static bash dash coreutils libc-bin linux-image-cloud-amd64
    libgl1:i386 libglx-mesa0:i386 libgl1-mesa-dri:i386
  )
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  mmdebstrap --quiet --mode=root --variant=extract --architectures=amd64,i386 --skip=check/qemu \
    --setup-hook='for d in bin sbin lib lib64; do mkdir -p "$1/usr/$d"; ln -s usr/$d "$1/$d"; done' \
    --include="${packages[*]}" trixie root "$mirror"
}

unpack_python() {
  MAMBA_ROOT_PREFIX=$PWD/mamba micromamba create -y -q --platform win-64 -p "$PWD/python" -c conda-forge python=3.11
  # Pure packages such as pip land in the host's layout, whose "lib" would clash with "Lib".
  [[ ! -d python/lib ]] || find python/lib -path '*/site-packages/*' -prune -exec mv -t python/Lib/site-packages {} +
  rm -rf python/{lib,bin}
  # Compiling is many times slower under emulation.
  python3 -m compileall -qq -f -x '/(tests?|idlelib|lib2to3)/' --invalidation-mode unchecked-hash python/Lib
  MAMBA_ROOT_PREFIX=$PWD/mamba micromamba create -y -q --platform linux-64 -p "$PWD/python-linux" -c conda-forge python=3.11
  python3 -m compileall -qq -f -x '/(tests?|idlelib|lib2to3|site-packages)/' --invalidation-mode unchecked-hash python-linux/lib/python3.11
}

# What the packages' install scripts would have done.
configure() {
  local name pair dll
  for name in wine wineboot wineserver; do ln -sf $name-stable root/usr/bin/$name; done
  for pair in x86_64:x86_64 i686:i386; do
    dll=root/usr/lib/${pair#*:}-linux-gnu/wine/${pair#*:}-windows/zlib1.dll
    cp "root/usr/${pair%:*}-w64-mingw32/lib/zlib1.dll" "$dll"
    { printf 'Wine builtin DLL'; head -c16 /dev/zero; } | dd of="$dll" bs=1 seek=64 conv=notrunc status=none
  done
  mkdir root/{modules,rig,C:}
  for name in failover net_failover virtio_net virtio_blk; do
    xz -dc "$(find root/usr/lib/modules -name $name.ko.xz)" > root/modules/$name.ko
  done
  mv python root/C:/Python311
  mv python-linux root/python
  cat > root/init <<'INIT'
#!/bin/busybox sh
busybox mount -t devtmpfs dev /dev
busybox insmod /modules/virtio_blk.ko
until busybox mount -r -t ext4 /dev/vda /rig; do busybox sleep 1; done
exec /rig/init
INIT
  chmod +x root/init
}

rm -rf root python python-linux mamba disk.img
unpack_python &
python_job=$!
unpack_debian
wait $python_job
configure
cp root/boot/vmlinuz-* vmlinuz
rm -rf root/{boot,usr/lib/modules,usr/share/{doc,man,locale},var/cache/apt,var/lib/apt}
mke2fs -q -t ext4 -d root disk.img 12G
rm -rf root mamba
