import os

# Compiling is most of a tiny model's time, and these cut it by two thirds. Child processes
# inherit them, and so repeat this one's results.
_QUICK = "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=0"
os.environ.setdefault("XLA_FLAGS", _QUICK)
