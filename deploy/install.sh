#!/bin/sh
# Installs or updates sorter as a systemd service. Settings and records are never overwritten.
set -eu
umask 022

usage() {
    cat <<USAGE
Usage: sudo $0 [--extras LIST] [--root DIR] [--no-package]
  --extras LIST  optional parts, such as genicam,modbus,mqtt,cuda,train
  --root DIR     install under DIR and leave the running system alone
  --no-package   install the service's files and keep the program as it is
Set PYTHON to choose the interpreter (3.11 or newer, outside /home and /root).
USAGE
}

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

root="" extras="" package=yes
while [ $# -gt 0 ]; do
    case $1 in
        --root | --extras)
            [ -n "${2:-}" ] || fail "$1 needs a value."
            if [ "$1" = --root ]; then root=$(realpath -m -- "$2"); else extras="[$2]"; fi
            shift
            ;;
        --no-package) package=no ;;
        -h | --help) usage; exit 0 ;;
        *) usage >&2; fail "unknown option $1." ;;
    esac
    shift
done
deploy=$(dirname -- "$(realpath -- "$0")")
source=$(dirname -- "$deploy")
python=${PYTHON:-python3}
aravis_packages="gir1.2-aravis-0.8 libgirepository1.0-dev libcairo2-dev python3-dev gcc pkg-config"

command -v systemd-sysusers >/dev/null || fail "this PC has no systemd. Use deploy/Containerfile instead."
if [ -z "$root" ]; then
    [ "$(id -u)" = 0 ] || fail "installing needs root. Run it with sudo."
    ! systemctl is-active --quiet sorter.service || fail "sorter is running. Stop it first: systemctl stop sorter"
fi

if [ $package = yes ]; then
    base=$("$python" -c 'import sys, ensurepip; assert sys.version_info >= (3, 11); print(sys.base_prefix)' 2>/dev/null) ||
        fail "$python is not Python 3.11 or newer with venv. Install python3-venv, or set PYTHON."
    case $base in
        /home/* | /root/*) fail "the service cannot see $base. Set PYTHON to a system-wide Python." ;;
    esac
    case $extras in
        *genicam* | *aravis*)
            pkg-config --exists gobject-introspection-1.0 cairo 2>/dev/null ||
                fail "Aravis needs system packages. Run: apt install $aravis_packages"
            ;;
    esac
    "$python" -m venv "$root/opt/sorter"
    "$root/opt/sorter/bin/python" -m pip install --quiet "$source$extras"
    mkdir -p "$root/usr/local/bin"
    ln -sfn ../../../opt/sorter/bin/sorter "$root/usr/local/bin/sorter"
fi

install -D -m 644 "$deploy/sorter.service" "$root/etc/systemd/system/sorter.service"
install -D -m 644 "$deploy/70-sorter.rules" "$root/etc/udev/rules.d/70-sorter.rules"
install -D -m 644 "$deploy/sorter.sysusers" "$root/etc/sysusers.d/sorter.conf"
systemd-sysusers ${root:+"--root=$root"} sorter.conf

# Settings may hold passwords. The set-group bit lets the service read what root adds here later.
settings=$root/etc/sorter
close_to_others() {
    [ -n "$(find -L "$1" -maxdepth 0 -perm /o=rwx)" ] || return 0
    [ "$(id -u)" != 0 ] || chgrp "$(awk -F: '$1 == "sorter" { print $3 }' "$root/etc/group")" "$1"
    chmod "$2,o=" "$1"
}
mkdir -p "$settings"
close_to_others "$settings" g+rxs
[ -e "$settings/line.yaml" ] || cat "$deploy/line.yaml" >"$settings/line.yaml"
[ -e "$settings/product.yaml" ] ||
    { echo "name: peanut-kernels" && cat "$source/calibration/products/peanut-kernels.yaml"; } >"$settings/product.yaml"
for file in "$settings"/*.yaml; do
    [ -L "$file" ] || close_to_others "$file" g+r
done

if [ -z "$root" ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    udevadm control --reload
    udevadm trigger --subsystem-match=tty --subsystem-match=usb --subsystem-match=usb-serial
fi
echo "Installed. Describe your machine in $settings, then: sudo systemctl enable --now sorter"
