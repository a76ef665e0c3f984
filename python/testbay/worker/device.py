"""Waits for the GPU through a driver library that the tests have loaded. Never starts one."""

from __future__ import annotations

import ctypes
from os import RTLD_LAZY, RTLD_NOLOAD, fsencode

CUDA_ERROR_NOT_INITIALIZED = 3
HIP_ERROR_NO_DEVICE = 100
HSA_SYSTEM_INFO_VERSION_MAJOR = 0

_open = open  # saved now, because a test may patch the built-in
_dlopen = ctypes.CDLL(None).dlopen
_dlopen.restype = ctypes.c_void_p


def loaded_library(name: str) -> ctypes.CDLL | None:
    # dlopen is called directly, because this runs after every test and a failing CDLL is much slower.
    handle = _dlopen(fsencode(name), RTLD_LAZY | RTLD_NOLOAD)
    return ctypes.CDLL(name, handle=handle) if handle else None


class Cuda:
    def __init__(self) -> None:
        self._library: ctypes.CDLL | None = None

    def _started_library(self) -> ctypes.CDLL | None:
        if self._library is None:
            library = loaded_library("libcuda.so.1")
            if library is None:
                return None
            if library.cuCtxGetCurrent(ctypes.byref(ctypes.c_void_p())) != CUDA_ERROR_NOT_INITIALIZED:
                self._library = library
        return self._library

    @property
    def is_in_use(self) -> bool:
        """Whether `synchronize` has found the driver started."""
        return self._library is not None

    def started(self) -> bool:
        """Whether the driver has started. Once it has, a forked child cannot use the GPU."""
        return self._started_library() is not None

    def synchronize(self) -> str:
        """Waits for all queued work. Returns the name of the error that has broken a context, or ""."""
        cuda = self._started_library()
        if cuda is None:
            return ""
        current = ctypes.c_void_p()
        cuda.cuCtxGetCurrent(ctypes.byref(current))
        status = cuda.cuCtxSynchronize() if current.value else 0
        # Other devices, and libraries that work from their own threads, use the primary contexts.
        count = ctypes.c_int()
        cuda.cuDeviceGetCount(ctypes.byref(count))
        for device in range(count.value):
            status = status or _synchronize_primary(cuda, device, current)
        if status == 0:
            return ""
        name = ctypes.c_char_p()
        cuda.cuGetErrorName(status, ctypes.byref(name))
        return name.value.decode() if name.value else f"CUDA error {status}"


def _synchronize_primary(cuda: ctypes.CDLL, device: int, current: ctypes.c_void_p) -> int:
    active = ctypes.c_int()
    cuda.cuDevicePrimaryCtxGetState(device, ctypes.byref(ctypes.c_uint()), ctypes.byref(active))
    if not active.value:
        return 0
    context = ctypes.c_void_p()
    status: int = cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
    if status:
        return status
    if context.value != current.value:
        cuda.cuCtxSetCurrent(context)
        status = cuda.cuCtxSynchronize()
        cuda.cuCtxSetCurrent(current)
    cuda.cuDevicePrimaryCtxRelease_v2(device)
    return status


def _mapped_library(part_of_name: str) -> ctypes.CDLL | None:
    """Finds a loaded library by a part of its path, for one whose name changes with each release."""
    with _open("/proc/self/maps", encoding="utf-8", errors="surrogateescape") as maps:
        paths = {line.split(maxsplit=5)[-1].rstrip("\n") for line in maps if part_of_name in line}
    return next(filter(None, map(loaded_library, sorted(paths))), None)


class Hip:
    """Asks the HSA runtime whether HIP has started, because any call to HIP itself would start it."""

    def __init__(self) -> None:
        self._hsa: ctypes.CDLL | None = None
        self._hip: ctypes.CDLL | None = None

    def started(self) -> bool:
        """Whether the driver has started. Once it has, a forked child cannot use the GPU."""
        self._hsa = self._hsa or loaded_library("libhsa-runtime64.so.1")
        version = ctypes.c_uint16()
        return self._hsa is not None and not self._hsa.hsa_system_get_info(
            HSA_SYSTEM_INFO_VERSION_MAJOR, ctypes.byref(version)
        )

    def synchronize(self) -> str:
        """Waits for all queued work. Returns the name of the error, unless HIP has aborted for it."""
        if not self.started():
            return ""
        hip = self._hip = self._hip or _mapped_library("/libamdhip64")
        count, current = ctypes.c_int(), ctypes.c_int()
        if hip is None or hip.hipGetDeviceCount(ctypes.byref(count)) == HIP_ERROR_NO_DEVICE:
            return ""
        status: int = hip.hipGetDevice(ctypes.byref(current)) or hip.hipDeviceSynchronize()
        for device in range(count.value):
            if not status and device != current.value:
                status = hip.hipSetDevice(device) or hip.hipDeviceSynchronize()
                hip.hipSetDevice(current)
        if status == 0:
            return ""
        hip.hipGetErrorName.restype = ctypes.c_char_p
        return str(hip.hipGetErrorName(status).decode())
