"""Devices: their profiles, and one driver for each plugin."""

from os import PathLike
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from pennylane.devices import Device
    from qiskit.providers import BackendV2

#: "exact", a device's or a profile's name, a profile's path, or a ready device.
DeviceLike: TypeAlias = "str | PathLike[str] | Device | BackendV2 | None"
