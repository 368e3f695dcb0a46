"""ImageNet weights for BSCN's VGG16 backbone."""

import keras

from tfretina.errors import TfretinaError, UsageError

REPOSITORY = "timm/vgg16.tv_in1k"
MEAN = [255 * mean for mean in (0.485, 0.456, 0.406)]
SCALE = [1 / (255 * deviation) for deviation in (0.229, 0.224, 0.225)]
_CONVOLUTIONS = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)  # their places among torchvision's layers


def load_backbone(network: keras.Model) -> None:
    """Fetch VGG16 (528 MB, once, into the Hugging Face cache) and copy its convolutions into `network`."""
    import huggingface_hub
    import safetensors

    backbone = [layer for layer in network.layers if layer.name.startswith("vgg_")]
    if not backbone or backbone[-1].filters != 512:
        raise UsageError("ImageNet weights fit only BSCN at width 1.")
    try:
        path = huggingface_hub.hf_hub_download(REPOSITORY, "model.safetensors")
    except Exception as error:  # each HTTP client and each release of the hub has errors of its own
        raise TfretinaError(
            f"Cannot fetch the ImageNet weights {REPOSITORY} from huggingface.co ({type(error).__name__}). "
            "Go online once, or train without them: --from-scratch, or imagenet=False in Python."
        ) from error
    with safetensors.safe_open(path, "numpy") as weights:
        for layer, place in zip(backbone, _CONVOLUTIONS, strict=True):
            kernel, bias = (weights.get_tensor(f"features.{place}.{part}") for part in ("weight", "bias"))
            layer.set_weights([kernel.transpose(2, 3, 1, 0), bias])
