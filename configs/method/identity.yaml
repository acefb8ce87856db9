_target_: polrr.models.Identity
label: Input
