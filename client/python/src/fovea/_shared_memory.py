"""Memory that a LocalServer maps too, so that pixels and results need not cross its socket.

docs/architecture.md has the layout.
"""

import mmap
import os
import secrets
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from ._inputs import ImageJob

_GREETING = b"fovea slots 1"
_SLOTS = 4
# Half for pixels and half for responses. A page takes memory only once it has been used.
_SLOT_BYTES = 64 << 20
_PIXELS_START = 64
_KEY = struct.Struct("<Q")
_LENGTH = struct.Struct("<I")


class Slot:
    def __init__(self, memory: mmap.mmap, index: int) -> None:
        self._index = index
        self._bytes = np.frombuffer(memory, np.uint8, _SLOT_BYTES, index * _SLOT_BYTES)

    def begin(self, job: ImageJob) -> tuple[ImageJob, tuple[str, str]]:
        """What is left of the job for the socket, and the header of its call."""
        # The server's other callers cannot know the key, and no abandoned call has it.
        key, shared = secrets.randbits(64) | 1, 0
        _KEY.pack_into(self._bytes.data, 0, key)
        if job.rest.image.HasField("raw") and _PIXELS_START + len(job.image) <= _SLOT_BYTES // 2:
            shared = len(job.image)
            self._bytes[_PIXELS_START:][:shared] = np.frombuffer(job.image, np.uint8)
            job = replace(job, image=b"", size=job.size - shared)
        return job, ("fovea-shared-slot", f"{self._index} {key} {shared}")

    def responses(self) -> Iterator[memoryview]:
        """Those of a call that has succeeded. Any that did not fit follow on the socket."""
        rest = self._bytes.data[_SLOT_BYTES // 2 :]
        while length := _LENGTH.unpack_from(rest)[0]:
            rest = rest[_LENGTH.size :]
            yield rest[:length]
            rest = rest[length:]


class SharedMemory:
    """Any thread may call it. It has no slots until a server has taken it."""

    def __init__(self) -> None:
        self._free: list[Slot] = []
        self._memory: mmap.mmap | None = None
        self._owner = os.getpid()

    def create(self) -> BinaryIO | None:
        """A file to give the server, unless the system has none or is short of address space."""
        if sys.platform != "linux" or not hasattr(os, "memfd_create"):
            return None
        import fcntl

        try:
            descriptor = os.memfd_create("fovea", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        except OSError:
            return None
        file = os.fdopen(descriptor, "r+b", 0)
        try:
            file.truncate(_SLOTS * _SLOT_BYTES)
            fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
            self._memory = mmap.mmap(descriptor, 0)
        except OSError:
            file.close()
            return None
        return file

    def open_slots(self) -> None:
        """For when the server is ready. One of release 0.1 has ignored the memory."""
        memory, self._memory = self._memory, None
        if memory and memory[_KEY.size : _KEY.size + len(_GREETING)] == _GREETING:
            self._free = [Slot(memory, index) for index in range(_SLOTS)]

    def close(self) -> None:
        """The memory is freed once the calls that have slots are over."""
        self._free = []

    @contextmanager
    def lend(self) -> Iterator[Slot | None]:
        """The slot that was used last, if any is free. A forked child would share its parent's."""
        free = self._free
        try:
            slot = free.pop() if os.getpid() == self._owner else None
        except IndexError:
            slot = None
        try:
            yield slot
        finally:
            if slot:
                free.append(slot)
