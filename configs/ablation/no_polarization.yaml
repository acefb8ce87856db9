# @package _global_
# Every angle is replaced by their mean, so no input carries more than the intensity.
angles: 1
