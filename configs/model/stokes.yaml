# polrr's own model: two small U-Nets that predict a filter of I, Q and U for the view.
_target_: polrr.models.PaneNet
width: 32
grid: 64          # the points a side at which the network sees the whole view
refine_width: 40  # of the second pass; 0 leaves it out
guard: 0.9        # nothing is removed from a view whose R is under this many times its error
