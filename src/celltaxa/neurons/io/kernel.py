"""The Numba decorator for allocation-free loops over a tracing."""

from celltaxa.compiled import jit

# Reference counting of arrays took half the run time of these loops. `_nrt=False` disables it, so
# a kernel cannot allocate: its caller passes every array. With NumPy's error model, division by
# zero returns NaN or infinity.
kernel = jit(error_model="numpy", _nrt=False)
