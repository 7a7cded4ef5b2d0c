"""How the window modes learn. The hot loop is w2rate/_core.pyx."""
