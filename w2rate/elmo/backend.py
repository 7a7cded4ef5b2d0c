"""Loading JAX: late, with one CPU for each worker, and never in a process where it would hang."""

import os
import threading
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

_POOL_SIZE = "PJRT_NPROC"  # XLA reads it when it makes a client
_devices: list[Any] = []  # kept, as what JAX compiles belongs to a device
_lock = threading.Lock()
_started_in: int | None = None  # the process


def load() -> ModuleType:
    """The module `gradients`."""
    if _started_in not in (None, os.getpid()):
        raise RuntimeError(
            "ELMo cannot train in a process that was forked after its parent trained one, as JAX "
            "would hang. Start the process with multiprocessing.get_context('spawn')."
        )
    try:
        from . import gradients
    except ImportError as error:
        raise ImportError(
            f"training ELMo needs JAX ({error}): pip install 'w2rate[elmo]'"
        ) from error
    return gradients


def on_own_cpu(worker: int) -> AbstractContextManager[Any]:
    """Within this, the calling thread's JAX runs on that worker's client, which has one thread.

    JAX's own client would ignore `workers`, and spend a third more CPU time in sharing out such
    small matrices. It is left alone for the user's program.
    """
    global _started_in
    import jax
    from jaxlib.xla_client import make_cpu_client

    with _lock:
        while len(_devices) <= worker:
            _started_in, before = os.getpid(), os.environ.get(_POOL_SIZE)
            os.environ[_POOL_SIZE] = "1"
            try:
                client: Any = make_cpu_client(asynchronous=False, num_devices=1)
                _devices.append(client.devices()[0])
            finally:
                if before is None:
                    del os.environ[_POOL_SIZE]
                else:
                    os.environ[_POOL_SIZE] = before
    return jax.default_device(_devices[worker])
