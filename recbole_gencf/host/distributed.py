"""Choosing the device, and working as one of several processes. With one process, each function is trivial."""

import os
from typing import Any

import torch
from torch import Tensor
from torch import distributed as dist

from recbole_gencf.errors import UserError
from recbole_gencf.host.config import changed


def choose_device(config: Any, local_rank: int = 0) -> torch.device:
    """`gpu_id` counts among the visible cards, so a CUDA_VISIBLE_DEVICES from a scheduler stays as it is."""
    listed = config["gpu_id"] if isinstance(config["gpu_id"], list | tuple) else str(config["gpu_id"]).split(",")
    cards = [str(card).strip() for card in listed if str(card).strip() not in ("", "None", "-1")]
    if not (config["use_gpu"] and cards and torch.cuda.is_available()):
        return torch.device("cpu")
    card = cards[local_rank] if local_rank < len(cards) else str(local_rank)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").replace(" ", "").split(",")
    if not _is_position(card) and card in visible:  # the machine's own number, which is what RecBole takes
        card = str(visible.index(card))
    if not _is_position(card):
        raise UserError(
            f"There is no GPU {card}: {torch.cuda.device_count()} are visible, and gpu_id counts them from 0. "
            "Change gpu_id or nproc, or set use_gpu=False."
        )
    torch.cuda.set_device(int(card))
    return torch.device("cuda", int(card))


def _is_position(card: str) -> bool:
    return card.isdigit() and int(card) < torch.cuda.device_count()


def join_group(config: Any, local_rank: int, **where: Any) -> None:
    """Enter the process group that `where` describes, or else the one in torchrun's environment variables."""
    config["device"] = choose_device(config, local_rank)
    if not dist.is_initialized():
        dist.init_process_group("nccl" if config["device"].type == "cuda" else "gloo", **where)
    config["single_spec"], config["local_rank"], config["world_size"] = False, local_rank, world_size()
    if rank() > 0:
        config["state"], config["show_progress"] = "error", False


def launched_by_torchrun() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_RANK" in os.environ


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def own_share(values: Tensor) -> Tensor:
    """This process's stretch of `values`. None is repeated to even out the shares."""
    return values.tensor_split(world_size())[rank()]


def gather[T](value: T) -> list[T]:
    """Every process's value, in order of rank."""
    values = [value] * world_size()
    if len(values) > 1:
        dist.all_gather_object(values, value)
    return values


def as_single(config: Any) -> Any:
    """The settings as one process would have them, for the parts of RecBole whose own sharing-out we replace."""
    return config if config["single_spec"] else changed(config, single_spec=True, local_rank=0)
