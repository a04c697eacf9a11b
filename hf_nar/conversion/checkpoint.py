"""Reading a fairseq checkpoint without fairseq, and without running anything that it names."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

_PREFERRED = "checkpoint_best.pt"
_NODES = ("Any", "Boolean", "Enum", "Float", "Integer", "String")
# What the reference trainers pickle beside the tensors: settings, meters and BLEU counts.
_STOOD_IN_FOR = (
    "argparse.Namespace",
    *(
        f"fairseq.{module}.{kind}Meter"
        for module in ("meters", "logging.meters")
        for kind in ("Average", "Stopwatch", "Time")
    ),
    "omegaconf.base.ContainerMetadata",
    "omegaconf.base.Metadata",
    "omegaconf.dictconfig.DictConfig",
    "omegaconf.listconfig.ListConfig",
    *(f"omegaconf.nodes.{kind}Node" for kind in _NODES),
    "typing.Any",
    *(f"builtins.{kind}" for kind in ("bool", "dict", "float", "int", "list", "str")),
    "numpy.dtype",
    "numpy.ndarray",
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
)


@dataclass(frozen=True)
class Checkpoint:
    """The training flags and the weights that a published .pt file holds."""

    flags: dict[str, Any]  # those it was trained with, by argparse's names
    weights: dict[str, torch.Tensor]  # in float32


class _Inert:
    """Keeps an object's pickled state, and has none of its behaviour."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _plain_dict(*arguments: Any) -> dict[Any, Any]:
    return {}


def find_checkpoint(source: Path) -> Path | None:
    """The .pt file that `source` is or holds. None if it is something else, such as a stock model."""
    if source.name.endswith((".tar.gz", ".tgz", ".tar", ".zip")):
        raise ValueError(f"{source} is an archive. Unpack it, and name the folder.")
    if not source.is_dir():
        return source if source.suffix == ".pt" or source.is_file() else None
    if (source / "config.json").exists():  # a Trainer's checkpoint has an optimizer.pt
        return None
    files = sorted(source.glob("*.pt"))
    if source / _PREFERRED in files:
        return source / _PREFERRED
    if len(files) > 1:
        raise ValueError(f"{source} holds {len(files)} checkpoints. Name one, such as {files[-1]}.")
    return files[0] if files else None


def read_checkpoint(path: Path) -> Checkpoint:
    stand_ins: list[Any] = [(_Inert, name) for name in _STOOD_IN_FOR]
    with (
        path.open("rb") as file,
        torch.serialization.safe_globals([*stand_ins, (_plain_dict, "collections.defaultdict")]),
    ):
        try:
            contents = _fields(torch.load(file, map_location="cpu", weights_only=True))
        except Exception as error:  # a damaged pickle can raise almost anything
            if named := re.search(r"GLOBAL (\S+)", str(error)):
                raise ValueError(
                    f"It would run {named[1]} if it were unpickled, so it is refused. If you trust it, load "
                    "it where it was trained and save its 'model' and its 'args' or 'cfg' alone."
                ) from None
            raise ValueError("It is not a PyTorch checkpoint, or it is damaged or cut short.") from error
    sections = _fields(contents.get("cfg"))
    flags = _fields(sections.get("task")) | _fields(sections.get("model")) or _fields(contents.get("args"))
    weights = _fields(contents.get("model"))
    if not (flags and weights and all(isinstance(weight, torch.Tensor) for weight in weights.values())):
        raise ValueError("It is not a fairseq checkpoint, which has a 'model', and 'args' or 'cfg'.")
    return Checkpoint(flags, {name: weight.float() for name, weight in weights.items()})


def _fields(container: Any) -> dict[str, Any]:
    """The fields of a dict, a Namespace or a DictConfig."""
    fields = _unwrapped(container)
    return {name: _unwrapped(value) for name, value in fields.items()} if isinstance(fields, dict) else {}


def _unwrapped(value: Any) -> Any:
    if not (isinstance(value, _Inert) and isinstance(value.state, dict)):
        return value
    # omegaconf keeps a leaf in _val, and a container's items in _content.
    return value.state.get("_val", value.state.get("_content", value.state))
