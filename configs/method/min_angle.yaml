_target_: polrr.models.MinAngle
label: Minimum of the angles
