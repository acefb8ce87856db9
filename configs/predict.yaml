# Remove the reflection from a capture, or from a folder of them.
#
#   polrr predict input=capture.png
#   polrr predict input=shots/ checkpoint=runs/my_run camera=imx250myr output=results
#
# Writes NAME_transmission.png and NAME_reflection.png (16-bit, linear), view/NAME.png (T in
# 8-bit sRGB), preview/NAME.png and results.csv. A series also gets a video, preview/SERIES.mp4.

defaults:
  - _self_
  - camera: imx250mzr     # or imx250myr; configs/camera/ lists camera.gamma= and the rest
  - method: null          # identity, min_angle, malus, farid, schechner, kong, yang

input: ???                # a file, a lossless video or a folder
mask: null                # an image of the views' size, white on the glass; nothing outside it changes
checkpoint: null          # a file or a run's folder; by default the weights shipped with polrr
model_class: null         # names the class again, for a checkpoint of a model outside polrr
method: {}
output: null              # by default a new folder under runs/
resolution: sensor        # the model's own; or planes, which is half a mosaic's width and height
view:                     # null follows the scene
  exposure: null          # a gain
  white_balance: null     # gains, such as [1.8,1,1.6]
  frame_rate: 24          # of the video, unless the input states one
device: auto              # auto, cpu, mps, cuda
precision: auto           # auto (bf16 where the hardware has it), fp32, bf16
