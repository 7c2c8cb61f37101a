"""LoRA: trainable low-rank adapters on frozen linear layers, for models too large for full fine-tuning."""

from collections.abc import Callable

from torch import Tensor, nn

from taxograph.utils.exceptions import InputError

LORA_ALPHA_PER_RANK = 2


def make_adapter_injector(rank: int, alpha: int) -> Callable[[nn.Module], None]:
    """Return a function that freezes a model and adds trainable adapters to all its linear layers.

    Call this before loading the model, so that a missing peft package is reported immediately.

    Parameters
    ----------
    rank : int
    alpha : int
        The output of each adapter is scaled by `alpha / rank`.
    """
    try:
        from peft import LoraConfig, inject_adapter_in_model
    except ImportError:
        raise InputError("lm.lora_rank needs peft. Run `pip install 'taxograph[lora]'`, or set it to 0.") from None

    def inject_adapters(model: nn.Module) -> None:
        inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=alpha, target_modules="all-linear"), model)
        for parameter in model.parameters():
            # Small updates are lost to rounding in bfloat16, and layer norm needs float32 weights for float32 input.
            if parameter.requires_grad or parameter.ndim == 1:
                parameter.data = parameter.data.float()

    return inject_adapters


def split_state_dict(model: nn.Module) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Return the base weights of `model` under their original names, and its adapter weights.

    They are stored separately because merging them in bfloat16 loses precision.
    """
    base_weights = {}
    adapter_weights = {}
    for name, tensor in model.state_dict().items():
        if ".lora_" in name:
            adapter_weights[name] = tensor
        else:
            base_weights[name.replace(".base_layer.", ".")] = tensor
    return base_weights, adapter_weights
