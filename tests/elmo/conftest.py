import os

# Compiling is most of a tiny model's time, and this cuts it. Child processes
# inherit it, and so repeat this one's results.
_QUICK = "--xla_backend_optimization_level=0"
os.environ.setdefault("XLA_FLAGS", _QUICK)
