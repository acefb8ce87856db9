# Sony's IMX250MYR: the same polarizers, under a Bayer pattern of 2x2 tiles.
defaults:
  - imx250mzr
  - _self_

bayer: RGGB
