# All that a camera may see.
defaults:
  - default
  - _self_

glass:
  incidence: [25.0, 68.0]
  near_normal: 0.2
  grazing: 0.03
  field_of_view: [8.0, 50.0]
  wide: 0.12
  strength: [0.2, 2.3]
  weak: 0.07
  curved: 0.05
  windscreen: 0.09
  coated: 0.08
  layered: 0.11
  tinted: 0.08
  thick: 0.07
  defocused: 0.5
  water: 0.07
  partial: 0.04
  window: 0.22
  panes: 0.17
  absent: 0.22
  blinds: 0.05
  polarized_scene: 0.05
  matte_scene: 0.6
  screens: 0.45
  glossy_screens: 0.6
sensor:
  contrast: [0.95, 1.0]
  imbalance: 0.015
  clipped: 0.2
  raw_colour: 0.35
  black_level: 0.1
  eight_bit: 0.25
  noisy: 0.08
  binned: 0.3
