# Pairs are (low, high). Other values are shares of the samples, unless they say otherwise.
scenes:
  photographs: null             # a folder of ordinary photographs, to use as layers
  captures: null                # a folder of polarization captures without glass
  procedural: 0.5               # the share that stays procedural beside those
glass:
  incidence: [25.0, 70.0]       # degrees, at the centre of the view
  near_normal: 0.08             # incidence between 0 and the low end of that range
  grazing: 0.0                  # incidence between its high end and 83
  field_of_view: [8.0, 55.0]    # degrees
  wide: 0.0                     # between the high end of that range and 95
  strength: [0.1, 2.5]          # mean R over mean T
  weak: 0.0                     # down to a fifth of the low end of that range
  curved: 0.2
  windscreen: 0.0               # the surface turns by 25 to 70 degrees across the view
  coated: 0.3                   # coatings polarize T less, or more, than Fresnel says
  layered: 0.0                  # double or triple glazing, with its ghosts
  tinted: 0.0
  thick: 0.15                   # the back surface adds a shifted ghost
  defocused: 0.4
  water: 0.0                    # one rippled surface in place of the pane
  partial: 0.06                 # the pane ends at a straight edge
  window: 0.0                   # the pane has four edges, and may have a frame and bars
  panes: 0.0                    # two to eight small panes, which face up to three ways
  absent: 0.0                   # no glass at all, so R = 0
  blinds: 0.0                   # slats behind the glass
  polarized_scene: 0.0          # drawn for each layer: its light is up to 0.6 polarized
  matte_scene: 0.0              # drawn for each layer: it keeps 0.15 to 0.7 of its own polarization
  screens: 0.0                  # of the views without glass. Those with glass get a sixth as many
  glossy_screens: 0.0           # of the screens: the room shows faintly in them
sensor:
  exposure: [0.25, 1.05]        # the level of the mean plus three standard deviations
  contrast: [0.93, 1.0]         # the degree that fully polarized light shows
  imbalance: 0.02               # each angle's gain is off by up to this much
  clipped: 0.0                  # exposed so that 3% to 28% of the samples saturate
  raw_colour: 0.5               # no white balance, so red and blue are darker than green
  black_level: 0.0              # a black level of up to 3% that was not subtracted
  eight_bit: 0.0                # the others have 12 bits
  noisy: 0.0                    # up to 16 times the gain
  binned: 0.0                   # up to 64 times the light, as in a shrunken frame
masked: 0.0                     # training steps whose views all have glass, and a mask of it
