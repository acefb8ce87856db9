# Train a model. With no arguments, a demo on simulated data that takes a few minutes.
#
#   polrr train
#   polrr train experiment=paper data.root=/data/PolarRR
#   polrr train ablation=no_pncc seed=1 output=runs/no_pncc
#   polrr train resume=runs/no_pncc
#
# Experiments: demo, paper, stokes, finetune, polargb, smoke, and the baselines rp2pn, reflectnet,
# zhang, errnet, bdn and wen. The values below are the paper's recipe, and each experiment changes
# a few. Add `--cfg job` to see the result.

defaults:
  - _self_
  - camera: imx250mzr
  - model: two_stage      # two_stage, two_stage_small, stokes or a baseline; then model.width=
  - vgg: vgg19            # vgg19, vgg16, random; vgg.weights=FILE uses a local file
  - loss: paper           # weighted terms, such as loss.pncc.weight=0.1
  - optimizer: adamw      # adamw, sgd; or any class of torch.optim, as optimizer._target_=
  - schedule: null        # cosine, or any torch scheduler; replaces optim's drop and decay
  - dataset: polarrr      # the layout under data.root; or polargb
  - simulation: default
  - experiment: demo
  - ablation: full        # no_polarization, no_two_stage, no_pncc, three_inputs

output: null              # the run's folder; by default a new one under runs/
resume: null              # a run's folder, to continue it with its own config
init: null                # a checkpoint whose model to start from, or `shipped`
grow: false               # with init: keep this recipe's larger model, and copy the weights into it
freeze: []                # parts of the model that are not trained, such as [f, g.encoder]
seed: 0
label: null               # the run's name in tables; by default its experiment and overrides
note: null                # printed when the run starts
device: auto              # auto, cpu, mps, cuda
precision: auto           # auto (bf16 where the hardware has it), fp32, bf16
angles: 4                 # 3 derives I4 from the others, and 1 leaves only the intensity
supervise_reflection: true
without: []               # loss terms to leave out
metrics: [psnr, ssim]     # of validation; the first chooses best.pt
schedule: {}

data:
  root: null              # holds {train,val}/{Mixed,Reflection,Transmission}
  cache_dir: data/cache   # decoded examples; null decodes them for every sample
  cache_gb: null          # the most that each split may take there
  batch_size: 1           # for each process
  workers: null           # loading threads; by default none on a CPU and four beside a GPU
  simulated_share: 0.0    # share of the steps that are simulated on the fly
  scene_bank: 1024        # scenes that those steps draw from
  view_sides: [128]       # sizes of their angle planes, one drawn each step
  view_forms: [mono]      # likewise, of mono, colour, stack and mono_stack
  half_size_steps: 0      # this many first steps simulate views of half the least side, which is quicker
  generated_root: null    # with no data.root, this simulated set is written and used
  generated: {train: 0, val: 0, test: 0, height: 128, width: 128, seed: 0, form: mono}

augment:
  crop: 640               # side of a crop of the angle planes
  subsample: 0.5          # share of the steps whose crops are subsampled by 2
  flips_and_turns: false
  remix: 0.0              # share of the samples made as a R + b T from two scenes

optim:
  lr: 1.0e-4
  betas: [0.9, 0.999]     # for the optimizers that have them
  weight_decay: 0.0
  groups: {}              # other values for some weights, such as {backbone: {lr: 1e-5, weight_decay: 0}}
  muon_lr: null           # if set, Muon trains the hidden layers at this rate
  clip_norm: null
  warmup_steps: 0
  drop_at_epoch: 200      # the rate falls tenfold here
  decay_share: 0.0        # the rate falls linearly to 0 over this last share of the run
  average: null           # if set, such as 0.999, the decay of a weight average, which is what is saved

trainer:
  epochs: 250
  max_steps: null         # replaces epochs
  max_minutes: null       # replaces both; counts the time in training steps
  pause_at: null          # save and stop at this step, with the schedule unchanged
  accumulate: 1           # batches for each step
  log_every: 20           # steps
  validate_every: 3000
  save_every: 600
