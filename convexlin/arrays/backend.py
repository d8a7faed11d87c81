"""Where arrays live: the array library, the device, and the moves between them."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np

from convexlin.errors import InputError, how_to_install

Array: TypeAlias = Any
"""An array of NumPy, PyTorch, CuPy or another library that follows the array API standard."""

EPS = float(np.finfo(np.float64).eps)


def namespace(x: Array) -> Any:
    """The array API functions for ``x``. NumPy 2 conforms as it is, and is faster unwrapped."""
    return np if isinstance(x, np.ndarray | np.generic) else compat.array_namespace(x)


def is_foreign(x: object) -> bool:
    """Whether ``x`` is an in-memory array of a library other than NumPy."""
    return (
        not isinstance(x, np.ndarray | np.generic)
        and compat.is_array_api_obj(x)
        and not compat.is_dask_array(x)
    )


def to_host(x: Array) -> np.ndarray:
    """``x`` as a NumPy array, copied only if it lives on another device."""
    if not is_foreign(x):
        return np.asarray(x)
    if compat.is_torch_array(x):
        return x.detach().cpu().numpy()
    if compat.is_cupy_array(x):
        return x.get()
    xp = namespace(x)
    return np.from_dlpack(xp.asarray(x, device=xp.__array_namespace_info__().default_device()))


def read(*scalars: Array) -> list[float]:
    """Several 0-d arrays as floats, for the price of one synchronization with their device."""
    if not is_foreign(scalars[0]):
        return [float(scalar) for scalar in scalars]
    return to_host(namespace(scalars[0]).stack(scalars)).tolist()


def indicator(mask: Array) -> Array:
    """1.0 where ``mask`` holds and 0.0 elsewhere."""
    xp = namespace(mask)
    return xp.astype(mask, xp.float64)


def positive_part(x: Array) -> Array:
    """max(x, 0)."""
    xp = namespace(x)
    return np.maximum(x, 0.0) if xp is np else xp.clip(x, min=0.0)


def clip(x: Array, lower: Array | float, upper: Array | float) -> Array:
    """``x`` moved into [lower, upper]; each bound is an array or a float."""
    xp = namespace(x)
    if xp is np:
        return np.minimum(np.maximum(x, lower), upper)
    lower, upper = (xp.asarray(v, dtype=x.dtype, device=compat.device(x)) for v in (lower, upper))
    return xp.minimum(xp.maximum(x, lower), upper)


def difference(x: Array, y: Array, dtype: Any) -> Array:
    """x - y as a new array of ``dtype``. Rounding first is faster, so y must not dwarf x - y."""
    xp = namespace(x)
    if x.dtype == dtype:
        return x - y
    result = xp.astype(x, dtype)
    result -= xp.astype(y, dtype)
    return result


@dataclass(frozen=True)
class Place:
    """An array library together with one of its devices."""

    xp: Any
    device: Any

    @staticmethod
    def of(x: Array) -> Place:
        return Place(namespace(x), compat.device(x)) if is_foreign(x) else HOST

    @property
    def is_host(self) -> bool:
        return self.xp is np

    @property
    def is_accelerator(self) -> bool:
        return "cuda" in str(self.device).lower()

    def free_memory(self) -> int:
        """The bytes that an accelerator has left, counting what its library holds in reserve."""
        if "cupy" in self.xp.__name__:
            with self.device:
                reserve = import_module("cupy").get_default_memory_pool().free_bytes()
            return int(self.device.mem_info[0] + reserve)
        if "torch" not in self.xp.__name__:  # the array API standard has no way to ask
            return 2**32
        cuda, device = import_module("torch").cuda, self.device
        reserve = cuda.memory_reserved(device) - cuda.memory_allocated(device)
        return int(cuda.mem_get_info(device)[0] + reserve)

    def put(self, x: Array, dtype: str = "float64") -> Array:
        """``x`` as an array in this place."""
        if Place.of(x) != self or self.is_host:
            x = to_host(x)
            if not self.is_host:  # PyTorch rejects read-only memory and negative strides
                x = np.require(x, requirements=["C", "W"])
        return self.xp.asarray(x, dtype=getattr(self.xp, dtype), device=self.device)

    def full(self, shape: int | tuple[int, ...], value: float = 0.0) -> Array:
        shape = (shape,) if isinstance(shape, int) else shape
        return self.xp.full(shape, value, dtype=self.xp.float64, device=self.device)

    def eye(self, size: int) -> Array:
        return self.xp.eye(size, dtype=self.xp.float64, device=self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.xp.__name__, self.device)


def _restore(module: str, device: Any) -> Place:
    return Place(import_module(module), device)


HOST = Place(np, "cpu")


def find_place(device: Any, current: Place) -> Place:
    """The place that a user's ``device=`` names, for data that is now in ``current``."""
    if device is None:
        return current
    if isinstance(device, str) and device == "cpu":
        return HOST if current.is_accelerator else current
    if isinstance(device, str):
        kind, _, index = device.partition(":")
        if kind != "cuda" or not (index.isdigit() or device == "cuda"):
            raise InputError(
                f'device={device!r} is not known. Use "cpu", "cuda", "cuda:1", or a device object '
                "of an array library with float64, such as torch.device('cpu').",
                argument="device",
            )
        if current.is_accelerator and not index:
            return current
        return _cuda(device, int(index or 0), cupy_first="cupy" in current.xp.__name__)
    try:
        return _probe(type(device).__module__.partition(".")[0], device)
    except Exception as error:  # each library has its own way of saying that a device is absent
        raise InputError(
            f"device={device!r} cannot hold float64 arrays here ({error}). "
            "Choose another device, or leave device= out to solve where the data is.",
            argument="device",
        ) from error


def _probe(library: str, device: Any) -> Place:
    module = import_module(library)
    if library == "cupy":
        with module.cuda.Device(device):
            return Place.of(module.zeros(1))
    return Place.of(module.zeros(1, dtype=module.float64, device=device))


def _cuda(name: str, index: int, *, cupy_first: bool) -> Place:
    attempts = [("torch", f"cuda:{index}"), ("cupy", index)]
    reasons = []
    for library, device in reversed(attempts) if cupy_first else attempts:
        try:
            return _probe(library, device)
        except Exception as error:  # ImportError, AssertionError, RuntimeError and CuPy's own
            reasons.append(f"{library}: {str(error).splitlines()[0]}")
    remedy = "" if find_spec("torch") or find_spec("cupy") else f" {how_to_install('torch')}"
    raise InputError(
        f"device={name!r} needs a CUDA GPU and PyTorch or CuPy built for it, and none was found "
        f"({'; '.join(reasons)}). To use the CPU, leave device= out.{remedy}",
        argument="device",
    )
