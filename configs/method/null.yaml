# No method: the checkpoint's model is used.
