# The paper's two U-Nets on VGG's hypercolumn.
_target_: polrr.models.TwoStage
width: 32                                 # channels of a U-Net's first level
depth: 5                                  # its number of levels
stages: 2                                 # or 1, for a single U-Net that gives both layers
inputs: [I1, I2, I3, I4, I, rho, phi, O]  # also differences, such as D13 = |I1 - I3|
layers: [conv1_2]                         # VGG's layers in the hypercolumn, or []
