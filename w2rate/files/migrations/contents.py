"""What a file or a pickle holds."""

from typing import Any

import numpy as np

Metadata = dict[str, Any]
Tensors = dict[str, np.ndarray]
Contents = tuple[Metadata, Tensors]
