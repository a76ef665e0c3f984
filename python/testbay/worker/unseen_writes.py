"""Tells initcheck of the writes that it cannot see, so that it does not report reads of that memory.

initcheck misses a store through a tensor map (TMA), with which cuBLAS and Triton write their results on
Hopper and later, and any write of another process to shared GPU memory.
"""

from __future__ import annotations

import ctypes
import functools
import os
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .device import loaded_library

# Under initcheck, this variable names a file. Each line in it tells the runner of one kind of unseen write.
NOTES_VARIABLE = "TESTBAY_BLIND_SPOTS"

TENSOR_MAP_STORE = re.compile(r"cp\.(reduce\.)?async\.bulk\.tensor\.\dd\.global")
# As in "D=0X7F00 Ddesc=[type=R_16F rows=64 cols=64 ld=64 batchCount=2 stridedBatchOffset=4096]".
MATMUL_RESULT = re.compile(r" D=(0X\w+) Ddesc=\[type=([RC])_(\d+)\w* ([^\]]*)\]")
CUBLAS_TRACE_MASK = 2
CublasLogger = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p)

Range = tuple[int, int]  # an address and a size


def _struct(**fields: Any) -> Any:
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


class Nvtx:
    """Calls nvtxMemCudaMarkInitialized. NVTX has it only in C headers, which the constants are from."""

    VERSION, MEMORY_MODULE, MEMORY_COMPATIBILITY, SLOTS, MARK_SLOT, VIRTUAL_ADDRESS = 3, 1, 0x102, 63, 16, 1
    short, size, pointer = ctypes.c_uint16, ctypes.c_size_t, ctypes.c_void_p
    Segment = _struct(id=size, slot_count=size, slots=pointer)
    Module = _struct(
        version=short, size=short, id=short, compatibility=short, count=size, segments=pointer, rest=size * 2
    )
    Region = _struct(size=size, address=pointer)
    Batch = _struct(
        compatibility=short, size=short, kind=ctypes.c_uint32, count=size, each=size, regions=pointer
    )
    Mark = ctypes.CFUNCTYPE(None, pointer, pointer, ctypes.c_uint8, pointer)

    @functools.cached_property
    def _mark(self) -> Any:
        """None under a compute-sanitizer from before CUDA 12.8."""
        tool = ctypes.CDLL(os.environ.get("NVTX_INJECTION64_PATH"))
        if not hasattr(tool, "InitializeInjectionNvtxExtension"):
            return None
        self._slots = (ctypes.c_size_t * self.SLOTS)()
        segment = self.Segment(1, self.SLOTS, ctypes.addressof(self._slots))
        module = self.Module(
            self.VERSION,
            ctypes.sizeof(self.Module),
            self.MEMORY_MODULE,
            self.MEMORY_COMPATIBILITY,
            1,
            ctypes.addressof(segment),
        )
        tool.InitializeInjectionNvtxExtension(ctypes.byref(module))
        return self.Mark(self._slots[self.MARK_SLOT]) if self._slots[self.MARK_SLOT] else None

    def mark_written(self, ranges: list[Range], stream: int) -> bool:
        """Returns False if the tool cannot be told."""
        if self._mark is None:
            return False
        regions = (self.Region * len(ranges))(*((size, address) for address, size in ranges))
        batch = self.Batch(
            self.MEMORY_COMPATIBILITY,
            ctypes.sizeof(self.Batch),
            self.VIRTUAL_ADDRESS,
            len(ranges),
            ctypes.sizeof(self.Region),
            ctypes.addressof(regions),
        )
        self._mark(None, stream, 0, ctypes.byref(batch))
        return True


def written_by_matmul(trace: str) -> list[Range]:
    """The memory that the call in this line of cuBLASLt's log overwrites. Empty if it accumulates."""
    found = MATMUL_RESULT.search(trace)
    if not found or not re.search(r" (beta=0|outOfPlace=1) ", trace):
        return []
    address, element = int(found[1], 16), int(found[3]) // 8 * (2 if found[2] == "C" else 1)
    shape = dict(re.findall(r"(\w+)=(\w+)", found[4]))
    order = shape.pop("order", "ORDER_COL")
    if element == 0 or order not in ("ORDER_COL", "ORDER_ROW") or "batchMode" in shape:
        return []
    length, lines = (
        int(shape[key]) for key in (("rows", "cols") if order == "ORDER_COL" else ("cols", "rows"))
    )
    pitch = int(shape["ld"])
    if pitch == length:
        length, lines = length * lines, 1
    batches = (n * int(shape.get("stridedBatchOffset", 0)) for n in range(int(shape.get("batchCount", 1))))
    return [
        (address + (batch + n * pitch) * element, length * element) for batch in batches for n in range(lines)
    ]


class UnseenWrites:
    def __init__(self) -> None:
        self._notes_file = os.environ.get(NOTES_VARIABLE)
        self._nvtx = Nvtx()
        self._cublas_logger = CublasLogger(self._after_cublas_call)
        # cuBLASLt has one logger, so it is left alone if the user has turned it on.
        self._wants_cublas = not any(name.startswith("CUBLASLT_LOG_") for name in os.environ)

    def after_import(self, module: ModuleType) -> None:
        if not self._notes_file:
            return
        self.watch_cublas()
        if module.__name__ == "triton":
            _call_after(getattr(module, "JITFunction", None), "run", self._after_triton_launch)
        if module.__name__ == "torch":
            for method in ("_share_cuda_", "_new_shared_cuda"):
                _call_after(getattr(module, "UntypedStorage", None), method, lambda *_: self._note("shared"))

    def watch_cublas(self) -> None:
        """Subscribes to cuBLASLt's log, which has each result's address and shape, whoever made the call."""
        if not self._notes_file or not self._wants_cublas:
            return
        for version in (11, 12, 13):
            if library := loaded_library(f"libcublasLt.so.{version}"):
                library.cublasLtLoggerOpenFile(os.devnull.encode())
                library.cublasLtLoggerSetCallback(self._cublas_logger)
                library.cublasLtLoggerSetMask(CUBLAS_TRACE_MASK)
                self._wants_cublas = False

    def _after_cublas_call(self, _level: int, _function: bytes, message: bytes) -> None:
        trace = message.decode(errors="replace")
        stream = re.search(r" stream=(0X\w+)", trace)
        ranges = written_by_matmul(trace)
        # The workspace counts as written, because cuBLAS stores partial sums there for a second kernel.
        if workspace := re.search(r" workSpace=(0X\w+) workSpaceSizeInBytes=([1-9]\d*)", trace):
            ranges.append((int(workspace[1], 16), int(workspace[2])))
        # Only kernels for Hopper and later have a cluster shape, and only they store through tensor maps.
        if (
            stream
            and ranges
            and not self._nvtx.mark_written(ranges, int(stream[1], 16))
            and "clusterShape" in trace
        ):
            self._note("tensor-map-unmarked")

    def _after_triton_launch(self, kernel: Any, arguments: list[Any]) -> None:
        """Marks every tensor argument as written, since it is unknown which were, and tells the runner."""
        torch = sys.modules.get("torch")
        if torch is None or not _stores_through_tensor_map(getattr(kernel, "asm", {}).get("ptx", "")):
            return
        bases = (getattr(argument, "base", argument) for argument in arguments)  # a descriptor's tensor
        storages = [
            base.untyped_storage() for base in bases if isinstance(base, torch.Tensor) and base.is_cuda
        ]
        ranges = [(storage.data_ptr(), storage.nbytes()) for storage in storages if storage.nbytes()]
        is_marked = self._nvtx.mark_written(ranges, torch.cuda.current_stream().cuda_stream)
        self._note("tensor-map" if is_marked else "tensor-map-unmarked")

    def _note(self, word: str) -> None:
        with open(self._notes_file or os.devnull, "a") as notes:
            print(word, file=notes)


@functools.lru_cache(maxsize=256)
def _stores_through_tensor_map(ptx: str) -> bool:
    return TENSOR_MAP_STORE.search(ptx) is not None


def _call_after(owner: Any, name: str, callback: Callable[[Any, list[Any]], None]) -> None:
    """Calls back with the result and the arguments after each call of the method, if there is one."""
    method = getattr(owner, name, None)
    if method is None:
        return

    @functools.wraps(method)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        result = method(*args, **kwargs)
        callback(result, [*args, *kwargs.values()])
        return result

    # A static or a class method needs no instance.
    is_bound = getattr(method, "__self__", None) is not None or not hasattr(method, "__get__")
    setattr(owner, name, staticmethod(wrapper) if is_bound else wrapper)
