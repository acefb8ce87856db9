# Time polrr beside polanalyser, and beside a plain PyTorch version of the paper's method.
#
#   polrr benchmark tasks=[mono,colour]
#   polrr benchmark tasks=[step,frame] allocator_share=true
#
# Each case runs in a fresh process. Use an idle machine. Writes benchmark.csv.

defaults:
  - _self_

# mono and colour: Stream and separate with the shipped model, from a camera's array to T.
# step: one training step. frame: the model on planes in memory. loader: one 640x640 crop.
# predict and eval: each image of a folder, from reading its files to writing the results.
tasks: [mono, colour, step, frame, loader, predict, eval]
models: [two_stage, stokes]           # also zhang, errnet
plain_tasks: [step, frame]            # add predict and eval to time the plain model in those too
step_sizes: [[64, 64], [320, 320]]    # of the angle planes
frame_sizes: [[256, 256], [1024, 1224]]
sensor_sizes: [[480, 640], [2048, 2448], [3000, 4096]]   # of the mosaic, for mono and colour
bits: [12, 8]                         # of their frames
repeats: 3                            # at least; the median counts
allocator_share: false                # both sides get polrr's allocator; true times the default one too
output: null                          # by default a new folder under runs/
device: auto                          # auto, cpu, mps, cuda
precision: auto                       # of polrr's side: auto, fp32, bf16
