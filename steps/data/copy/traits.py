"""Reads a file's owner, ACL and extended attributes."""
from __future__ import annotations

import errno
import grp
import os
import pwd
import struct
from functools import lru_cache

from entries import Traits

ACLS = ("system.posix_acl_access", "system.posix_acl_default")
NFS4_ACL = "system.nfs4_acl"  # which rsync cannot copy
NAMED_USER, NAMED_GROUP = 2, 8  # tags of an ACL's entries
NOBODY = (-1, "")


@lru_cache(maxsize=None)
def user(number: int) -> tuple[int, str]:
    try:
        return number, pwd.getpwuid(number).pw_name
    except KeyError:
        return number, ""


@lru_cache(maxsize=None)
def group(number: int) -> tuple[int, str]:
    try:
        return number, grp.getgrgid(number).gr_name
    except KeyError:
        return number, ""


def attribute_names(path: str, follow: bool) -> list[str]:
    try:
        return os.listxattr(path, follow_symlinks=follow)
    except OSError as problem:
        if problem.errno != errno.ENOTSUP:
            raise
        return []


@lru_cache(maxsize=4096)
def plain_traits(owner: int, its_group: int, device: int) -> Traits:
    """One object for many files, which is sent once and judged once."""
    return Traits(user(owner), group(its_group), device, [], {})


def read_traits(path: str, status: os.stat_result, follow: bool) -> Traits:
    traits = plain_traits(status.st_uid, status.st_gid, status.st_dev)
    names = [name for name in attribute_names(path, follow) if name.startswith(("user.", *ACLS, NFS4_ACL))]
    if names:
        traits = traits._replace(acl=[], attributes={})
    for name in sorted(names):
        if name in ACLS:
            for tag, permissions, number in struct.iter_unpack("<HHI", os.getxattr(path, name)[4:]):
                account = user(number) if tag == NAMED_USER else group(number) if tag == NAMED_GROUP else NOBODY
                traits.acl.append((name, tag, permissions, account))
        else:
            traits.attributes[name] = os.getxattr(path, name)
    return traits


def can_hold(folder: str, attribute: str) -> bool:
    try:
        os.getxattr(folder, attribute)
    except OSError as problem:
        return problem.errno != errno.ENOTSUP
    return True
