from libc.stdint cimport uint16_t

from ...kernels._kernels cimport Arena, Kernels
from ._live cimport Live
from ._users cimport User


cdef class Reranker:
    cdef Arena arena
    cdef const Kernels* kernels
    cdef Live live
    cdef double time_scale, usual_gap
    cdef float* first
    cdef float* second
    cdef const float* ranges
    cdef int size  # of the hidden layer; 0 if there is no ranker
    cdef const uint16_t* terms

    cdef float* chances  # the scorer's, like the next
    cdef const float* own_features
    cdef float* nearness  # what picks the candidates of the pairs
    cdef float* links
    cdef float* liked  # each word's weight in the user's last items, and in the very last
    cdef int* touched
    cdef int* places  # 1 + an item's place among the candidates, then among the user's own
    cdef int[::1] candidates
    cdef int candidate_count
    cdef float[:, ::1] features
    cdef float* hidden
    cdef int muted  # an item that `explain` leaves out

    cdef int follow_pairs(self, const User* user, double now) noexcept nogil
    cdef void like_words(self, const User* user, bint clears) noexcept nogil
    cdef void choose_candidates(self, int touched) noexcept nogil
    cdef inline void propose(self, int item) noexcept nogil
    cdef void describe_user(self, float* out, const User* user, double time) noexcept nogil
    cdef inline float in_scale(self, double gap) noexcept nogil
    cdef void describe_item(self, float* out, int item, double now) noexcept nogil
    cdef void describe_candidates(self, const User* user, double time) noexcept nogil
    cdef void rerank(self) noexcept
