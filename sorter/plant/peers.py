"""Which user of this PC is at the other end of a TCP connection. Loopback alone would admit all of them."""

import grp
import os
import pwd
import socket
import struct
from ipaddress import ip_address

Address = tuple[str, int]

# sock_diag(7): a netlink header, inet_diag_req_v2, and inet_diag_msg in reply.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_HEADER = struct.Struct("=IHHII")
_REQUEST = struct.Struct("=BBxxI36sIQ")
_REPLY = struct.Struct("=4x36s24xII")
_ALL_STATES, _NO_COOKIE = 2**32 - 1, 2**64 - 1


def owner_of(peer: Address, own: Address) -> int | None:
    """None if the peer is not on this PC, or the kernel does not say."""
    source, destination = ip_address(peer[0]), ip_address(own[0])
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    ends = struct.pack("!HH16s16s", peer[1], own[1], source.packed, destination.packed)
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, _ALL_STATES, ends, 0, _NO_COOKIE)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0) + request)
            reply = kernel.recv(4096, socket.MSG_DONTWAIT)
    except OSError:
        return None
    if _HEADER.unpack_from(reply)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    found, uid, inode = _REPLY.unpack_from(reply, _HEADER.size)
    # A socket that was closed has no inode and reads as root's. A listener on the peer's port has no far port.
    return int(uid) if inode and found[:4] == ends[:4] else None


def may_drive(uid: int | None, group: str | None) -> bool:
    """The users whom the control socket's mode admits."""
    if uid in (0, os.geteuid()):
        return True
    if uid is None or group is None:
        return False
    try:
        user = pwd.getpwuid(uid)
        return grp.getgrnam(group).gr_gid in os.getgrouplist(user.pw_name, user.pw_gid)
    except KeyError:
        return False
