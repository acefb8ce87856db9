_target_: polrr.models.Malus
label: Malus minimum
