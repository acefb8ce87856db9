# torchvision's ImageNet weights, from timm/vgg16.tv_in1k on Hugging Face.
architecture: vgg16
weights: null  # a local .pth or .safetensors file, instead of the download
