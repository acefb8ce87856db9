#!/usr/bin/env bash
# Trains the learned rows of Table 2 in docs/results.md: small versions, at equal time.
#
#   bash scripts/table2.sh data/table runs/learned [key=value ...]
#
# Each has the number of steps that took about three minutes of one core of a Zen 3.
set -euo pipefail
data=$1 runs=$2
shift 2
typed=("$@")

train() {
  local name=$1 label=$2 batch=$3 crop=$4 steps=$5
  shift 5
  polrr train experiment=paper vgg=vgg16 "data.root=$data" "output=$runs/$name" \
    "label=$label" "data.batch_size=$batch" "augment.crop=$crop" "trainer.max_steps=$steps" \
    augment.subsample=0 augment.flips_and_turns=true \
    optim.lr=1.5e-3 "optim.betas=[0.9,0.99]" optim.clip_norm=1 optim.warmup_steps=50 \
    optim.drop_at_epoch=null optim.decay_share=0.8 \
    trainer.log_every=200 trainer.validate_every=500 trainer.save_every=500 \
    "$@" ${typed[@]+"${typed[@]}"}
}

# The decay fades the dilated taps that small crops seldom reach.
two_unets=(model.width=16 model.depth=3 optim.lr=3e-3 optim.weight_decay=0.3
  "loss.feature_t.layers=[conv1_1,conv1_2]" "loss.pncc.layers=[conv2_2]")
# At these rates, the published adversarial weight of 0.01 can outweigh the other terms.
hypercolumn=(model.feature_scale=0.01 "loss.feature_t.layers=[conv1_2,conv2_2]"
  loss.adversarial.width=8 loss.adversarial.weight=0.001)

#     name       label           batch crop steps
train reflectnet ReflectNet      4     64   1730 model=reflectnet loss=reflectnet model.width=16 optim.lr=5e-3
train bdn        BDN             8     64   2180 model=bdn loss=bdn model.width=12 model.depth=5 loss.adversarial.width=8
train wen        "Wen et al."    4     96   2890 model=wen loss=wen model.width=12 model.depth=4
train errnet     ERRNet          4     48   910  model=errnet loss=errnet model.width=32 model.blocks=3 "${hypercolumn[@]}"
train zhang      "Zhang et al."  4     48   900  model=zhang loss=zhang model.width=16 "${hypercolumn[@]}"
train paper      "Paper's model" 8     24   1270 "${two_unets[@]}"
train rp2pn      RP2PN           4     24   950  model=rp2pn loss=rp2pn "${two_unets[@]}"
train stokes     "Stokes model"  8     64   700  model=stokes loss=pane optim.lr=2e-3 optim.muon_lr=1e-2 optim.weight_decay=0.02
