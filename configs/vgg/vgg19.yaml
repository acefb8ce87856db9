# The paper's network, with torchvision's ImageNet weights, from timm/vgg19.tv_in1k on Hugging Face.
architecture: vgg19
weights: null  # a local .pth or .safetensors file, instead of the download
