"""A torch device, seen through the array API."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Device:
    """Moves arrays to a device and back. `xp` is the namespace to compute with there."""

    name: str

    @classmethod
    def named(cls, name: str) -> "Device":
        """The device, if it is there and has the float64 that certificates need."""
        device = cls(name)
        try:
            device.fetch(device.put(np.zeros(1)))
        except ImportError as error:
            raise ImportError(
                f"device={name!r} needs torch and array-api-compat, which are nearfar's extra "
                "'torch'. Install them, or use device=None."
            ) from error
        except (AssertionError, RuntimeError, TypeError) as error:  # torch raises all three
            reason = str(error).partition("\n")[0].rstrip(". ")
            raise ValueError(
                f"device={name!r} is not available ({reason}). Use device=None for the CPU."
            ) from error
        return device

    @property
    def xp(self) -> Any:
        return import_module("array_api_compat.torch")

    def put(self, array: Any) -> Any:
        return self.xp.asarray(np.array(array), device=self.name)

    def fetch(self, array: Any) -> Any:
        return np.asarray(import_module("array_api_compat").to_device(array, "cpu").numpy())
