_target_: polrr.models.Farid
label: Farid and Adelson
