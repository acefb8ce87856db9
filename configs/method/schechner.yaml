_target_: polrr.models.Schechner
label: Schechner et al.
