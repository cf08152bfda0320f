# The readers of price files, as part of gk_runtime.
