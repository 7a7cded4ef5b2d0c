"""The life of every model: one run at a time, then compacting, saving, loading and pickling."""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from ..files import pickles
from ..files.local import FilePath, refuse_overwriting
from ..files.names import local_files
from ..files.pickles import Contents
from ..files.quantised import Quantised, narrowed
from ..files.tensor_file import Stored, checked, read_file, write_file
from ..util.checks import check_int


def compact_refusal(action: str) -> RuntimeError:
    return RuntimeError(
        f"this model is compact: it answers queries, but cannot {action}. Do that with "
        "the original, and call compact() again."
    )


class Model:
    """A subclass gives its contents and takes them back. Files and pickles both hold those."""

    _KIND: ClassVar[str]
    # What the contents stand for, and what belongs to this process alone.
    _NOT_PICKLED: ClassVar[tuple[str, ...]] = (
        "_state",
        "_run",
        "_is_compact",
        "_files",
        "_check_file",
    )
    _is_compact = False
    _check_file = staticmethod(checked)  # verifies a mapped file, before its weights are passed on
    _files: tuple[str, ...] = ()  # that it was given to read, and so must never replace

    def _contents(self) -> Contents:
        """With no tensors, if nothing has been learned."""
        raise NotImplementedError

    def _restore(self, stored: Stored) -> None:
        """Check every shape and index that the kernels rely on, and read no weights to do so."""
        raise NotImplementedError

    def _prepare_save(self, fname: FilePath) -> bool:
        """Raise if the model cannot be saved there. Returns whether this process writes."""
        raise NotImplementedError

    def _compact_contents(self, max_words: int | None) -> Contents:
        """What queries need, with its large tables `quantise`d. `_restore` makes the small model
        of it, and can tell by `stored.is_compact`. This model may be compact already."""
        raise TypeError(f"{type(self).__name__} has no compact form: save() it as it is")

    def _note_inputs(self, *sources: Any) -> None:
        """Call with whatever a user gives the model to read. No save or checkpoint will then
        replace its files. What names no local file is passed over."""
        found = [os.path.realpath(name) for source in sources for name in local_files(source)]
        if found:
            self._files = tuple(dict.fromkeys([*self._files, *found]))

    def _refuse_if_compact(self, action: str = "be trained or extended") -> None:
        if self._is_compact:
            raise compact_refusal(action)

    @contextmanager
    def _training(self) -> Iterator[None]:
        """Hold the model for one run, from before its data is read."""
        self._refuse_if_compact()
        self._check_file()
        run = object()
        if vars(self).setdefault("_run", run) is not run:  # one atomic step, unlike test-then-set
            raise RuntimeError("the model is training: wait for that call to return")
        try:
            yield
        finally:
            del vars(self)["_run"]

    def compact(self, max_words: int | None = None) -> Self:
        """A small model for queries only, with quantised tables. This one stays as it is.

        Args:
            max_words: Keep only so many of the commonest words.

        Raises:
            TypeError: This kind of model has no compact form.
        """
        limit = None if max_words is None else check_int("max_words", max_words, 1)
        self._check_file()
        metadata, tensors = self._compact_contents(limit)
        own = {
            name: tensor if isinstance(tensor, Quantised) else narrowed(tensor).copy()
            for name, tensor in tensors.items()
        }
        small, metadata = type(self).__new__(type(self)), copy.deepcopy(metadata)
        small._open(Stored("the compact model", self._KIND, metadata | {"compact": True}, own))
        vars(small).update(self._attributes(), _files=self._files)
        return small

    def _open(self, stored: Stored) -> None:
        if stored.is_compact:
            self._is_compact = True
        elif any(map(stored.is_quantised, stored.tensors)):
            raise stored.damaged("it has quantised tables, but is not marked as compact")
        self._restore(stored)
        self._check_file = stored.check

    def _saved_contents(self) -> Contents:
        self._check_file()
        metadata, tensors = self._contents()
        if not self._is_compact:
            return metadata, tensors
        return metadata | {"compact": True}, {name: narrowed(it) for name, it in tensors.items()}

    def _attributes(self) -> dict[str, Any]:
        return {name: it for name, it in vars(self).items() if name not in self._NOT_PICKLED}

    def save(self, fname: FilePath, *, separately: Any = None) -> None:
        """Write one file. If this fails, an earlier file stays whole. With MPI, rank 0 writes.

        Neither a file nor a pickle holds the corpus or the callbacks.

        Args:
            fname: A local path.
            separately: gensim's; it is ignored.

        Raises:
            ValueError: It would replace a file that the model was given to read.
            OSError: There is no room, or the file cannot be written.
        """
        refuse_overwriting(fname, *self._files)
        if self._prepare_save(fname):
            write_file(fname, self._KIND, *self._saved_contents())

    @classmethod
    def load(cls, fname: FilePath, mmap: str | None = None, *, verify: bool = False) -> Self:
        """Open a saved model.

        Args:
            fname: A local path.
            mmap: With `"r"`, processes share one copy of the weights, which training first copies.
                `"c"` maps them copy-on-write.
            verify: Check a mapped file's large tables against their checksums at once, and not
                only before they are trained, saved or copied.

        Raises:
            ValueError: The file is damaged, newer, or of another kind.
        """
        stored = read_file(fname, cls._KIND, mmap, verify=verify)
        if not stored.tensors:
            raise stored.damaged("it has no tensors")
        model = cls.__new__(cls)
        model._open(stored)
        return model

    def __getstate__(self) -> dict[str, Any]:
        return pickles.pack(self._saved_contents(), self._attributes())

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored, attributes = pickles.unpack(self._KIND, state)
        self._open(stored)
        vars(self).update(attributes)
