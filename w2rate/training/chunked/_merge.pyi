import numpy as np

def list_changes(
    table: np.ndarray, agreed: np.ndarray, rows: np.ndarray, message: np.ndarray
) -> None: ...
def take_changes(
    table: np.ndarray,
    agreed: np.ndarray,
    rows: np.ndarray,
    message: np.ndarray,
    most_share: float,
    chain_shape: dict[str, int] | None = None,
    two_state_chains: int = 0,
) -> None: ...
def project_all(matrices: np.ndarray, shape: dict[str, int]) -> None: ...
