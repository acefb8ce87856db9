# Score a checkpoint, a method or a folder of predictions on a dataset.
#
#   polrr eval checkpoint=runs/my_run data.root=/data/PolarRR
#   polrr eval method=malus data.root=/data/PolarRR protocol=authors
#   polrr eval dataset=polargb data.root=/data/PolaRGB protocol=polargb metrics=[psnr,ssim,lpips]
#   polrr eval predictions=their_outputs coding=gamma data.root=/data/PolarRR
#
# Writes metrics.json, per_image.csv, report.html, pictures/ and insets/.

defaults:
  - _self_
  - camera: imx250mzr
  - dataset: polarrr      # the layout under data.root; or polargb
  - method: null          # identity, min_angle, malus, farid, schechner, kong, yang
  - vgg: vgg16            # for LPIPS; vgg.weights=FILE uses a local file

checkpoint: null          # a file or a run's folder; by default the weights shipped with polrr
model_class: null         # names the class again, for a checkpoint of a model outside polrr
method: {}
predictions: null         # a folder of NAME.png, or NAME_transmission.png and NAME_reflection.png
coding: null              # of those files: linear or gamma
data:
  root: null              # by default, the dataset that the checkpoint was trained on
split: test
protocol: standard        # or gamma; authors, rp2pn and polargb score as those papers do
metrics: [psnr, ssim]     # files of configs/metric/: also lpips, lpips_alex
save_layers: false        # also write T and R as they were scored, in 16-bit linear PNGs under layers/
label: null               # the row's name in `compare`
output: null              # by default a new folder under runs/
device: auto              # auto, cpu, mps, cuda
precision: auto           # auto (bf16 where the hardware has it), fp32, bf16
