# Turn the authors' TensorFlow checkpoint into a polrr checkpoint.
#
#   polrr convert checkpoint=Submission_ckpt vgg=imagenet-vgg-verydeep-19.mat output=runs/released
#
# Needs TensorFlow: pip install ".[convert]". The result does not.

defaults:
  - _self_

checkpoint: ???           # the folder with model.ckpt.index
vgg:
  weights: ???            # MatConvNet's imagenet-vgg-verydeep-19.mat; or vgg=FILE
output: null              # by default a new folder under runs/
