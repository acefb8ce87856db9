# The paper's network, with torchvision's ImageNet weights.
architecture: vgg19
weights: null  # a local .pth or .safetensors file, instead of the download
