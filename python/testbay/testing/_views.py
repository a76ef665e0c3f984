"""Describes an array's memory: its address, type, shape and strides. No array library is imported here."""

from __future__ import annotations

import math
import sys
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

# In the order of Type in compare/include/testbay/compare.hpp.
_FLOATS = (
    "float64 float32 float16 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float4_e2m1fn"
)
_OTHERS = "complex64 complex128 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
TYPE_CODES = {name: code for code, name in enumerate(f"{_FLOATS} {_OTHERS}".split())}
HOST, CUDA, HIP = range(3)


class View(NamedTuple):
    address: int
    type_code: int
    shape: Sequence[int]
    strides: Sequence[int]  # in elements
    owner: object  # keeps the memory alive
    memory: int = HOST
    stream: int = 0


def is_array(value: object) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype")


def view_of(value: Any) -> View:
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if torch and isinstance(value, torch.Tensor):
        return _of_torch(value, torch)
    if jax and isinstance(value, jax.Array):
        return _of_jax(value)
    cupy = sys.modules.get("cupy")
    if cupy and isinstance(value, cupy.ndarray):
        stream = cupy.cuda.get_current_stream(value.device.id).ptr
        return _from_byte_strides(value, value.data.ptr)._replace(
            memory=HIP if cupy.cuda.runtime.is_hip else CUDA, stream=stream
        )
    if hasattr(value, "__array_interface__") and is_array(value):
        return _of_numpy(value)
    if isinstance(value, (int, float, complex)):
        return of_number(value, ())
    raise TypeError(f"expected a torch, numpy, CuPy or JAX array, not {type(value).__name__}")


def of_number(value: complex, shape: Sequence[int]) -> View:
    """The same number at every index."""
    store: array[Any]
    if isinstance(value, complex):
        store, name = array("d", (value.real, value.imag)), "complex128"
    elif isinstance(value, int) and -(2**63) <= value < 2**64:
        store, name = (array("q", [value]), "int64") if value < 2**63 else (array("Q", [value]), "uint64")
    else:
        store, name = array("d", [value]), "float64"
    return View(store.buffer_info()[0], TYPE_CODES[name], shape, [0] * len(shape), store)


def _code_of(name: str) -> int:
    if name not in TYPE_CODES:
        raise TypeError(f"cannot compare elements of type {name}; the types are {', '.join(TYPE_CODES)}")
    return TYPE_CODES[name]


def _not_plain_array_error(value: object) -> TypeError:
    return TypeError(f"a {type(value).__name__} is more than the numbers in its memory; pass a plain array")


def _of_torch(tensor: Any, torch: Any) -> View:
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if hasattr(tensor, "full_tensor"):  # a DTensor has only its own rank's part
        tensor = tensor.full_tensor()
    # A wrapper, such as a MaskedTensor, has no memory of its own.
    if tensor.numel() and not tensor.data_ptr():
        raise _not_plain_array_error(tensor)
    if tensor.is_conj() or tensor.is_neg():  # torch applies these lazily, so the memory has the other sign
        tensor = tensor.resolve_conj().resolve_neg()
    memory, stream = HOST, 0
    if tensor.is_cuda:
        memory, stream = (
            HIP if torch.version.hip else CUDA,
            torch.cuda.current_stream(tensor.device).cuda_stream,
        )
    elif not tensor.is_cpu:
        tensor = tensor.cpu()
    name = str(tensor.dtype).removeprefix("torch.")
    if name != "float4_e2m1fn_x2":
        return View(
            tensor.data_ptr(), _code_of(name), tuple(tensor.shape), tensor.stride(), tensor, memory, stream
        )
    # Each of torch's elements is a pair, which lies along the last axis.
    if tensor.dim() == 0 or tensor.stride(-1) != 1:
        tensor = torch.atleast_1d(tensor.view(torch.uint8)).contiguous()
    shape, strides = (*tensor.shape[:-1], 2 * tensor.shape[-1]), (*(2 * s for s in tensor.stride()[:-1]), 1)
    return View(tensor.data_ptr(), TYPE_CODES["float4_e2m1fn"], shape, strides, tensor, memory, stream)


def _from_byte_strides(value: Any, address: int) -> View:
    name, size = value.dtype.name, value.dtype.itemsize
    halves = 2 if name == "float4_e2m1fn" else 1  # ml_dtypes stores each 4-bit element in a whole byte
    return View(
        address, _code_of(name), value.shape, [stride // size * halves for stride in value.strides], value
    )


def _of_numpy(value: Any) -> View:
    numpy, ma = sys.modules.get("numpy"), sys.modules.get("numpy.ma")
    if ma and type(value) is ma.MaskedArray and not ma.is_masked(value):
        value = value.data
    _code_of(value.dtype.name)
    # A subclass with its own `==` is refused, because it has more than its memory, such as a mask or a unit.
    if numpy and isinstance(value, numpy.ndarray) and type(value).__eq__ is not numpy.ndarray.__eq__:
        raise _not_plain_array_error(value)
    if value.shape == ():  # a scalar's interface points at a temporary copy, so make a lasting one
        value = value.__array__()
    if not value.dtype.isnative or any(stride % value.dtype.itemsize for stride in value.strides):
        value = value.astype(value.dtype.newbyteorder("="), order="C")
    return _from_byte_strides(value, value.__array_interface__["data"][0])


def _of_jax(value: Any) -> View:
    devices = value.devices()
    order = getattr(getattr(getattr(value, "format", None), "layout", None), "major_to_minor", None)
    is_plain = (
        len(devices) == 1 and order in (None, tuple(range(value.ndim))) and "float4" not in value.dtype.name
    )
    device = next(iter(devices))
    if not is_plain or device.platform != "gpu":
        return _of_numpy(value.__array__())
    strides = [math.prod(value.shape[axis + 1 :]) for axis in range(value.ndim)]
    memory = HIP if "rocm" in device.client.platform_version.lower() else CUDA
    address = value.block_until_ready().unsafe_buffer_pointer()
    return View(address, _code_of(value.dtype.name), value.shape, strides, value, memory)
