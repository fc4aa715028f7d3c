"""Digests that are the same on every system."""

import hashlib
import json


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def fingerprint(*inputs: object) -> str:
    """A short digest of plain data. A derived thing is up to date while that of its inputs stays the same."""
    return content_hash(json.dumps(inputs, sort_keys=True).encode())[:16]


def seed_from(*inputs: object) -> int:
    """A random seed that depends on these inputs alone."""
    return int(fingerprint(*inputs), 16)
