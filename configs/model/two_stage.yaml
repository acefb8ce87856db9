# The paper's two U-Nets on VGG's hypercolumn.
_target_: polrr.models.TwoStage
width: 32
