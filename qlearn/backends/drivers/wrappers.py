"""The layers that PennyLane puts around a device: its transforms, and a legacy device's facade."""

from collections.abc import Iterator
from typing import Any

from qlearn.base.errors import InputError


def behind_facade(device: Any) -> Any:
    return getattr(device, "target_device", device)


def transform_layers(device: Any) -> Iterator[Any]:
    """The device with all its transforms, then with one fewer, down to the last that has one."""
    while original := getattr(device, "original_device", None):
        yield device
        device = original


def transform_arguments(device: Any) -> list[Any]:
    """Those of all its transforms."""
    layers = transform_layers(device)
    return [each for layer in layers for each in (*layer.targs, *layer.tkwargs.values())]


def untransformed(device: Any) -> Any:
    layers = list(transform_layers(device))
    return layers[-1].original_device if layers else device


def is_transformed(device: Any) -> bool:
    return untransformed(device) is not device


def refuse_transforms(device: Any, name: str, destination: str) -> None:
    """For a driver that goes past the PennyLane device."""
    if is_transformed(device):
        raise InputError(
            f"A transform of {name} would not reach its {destination}. Apply the transform to the "
            "circuit, and give the device without it."
        )
