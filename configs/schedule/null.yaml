# No scheduler: the rate follows optim's drop and decay.
