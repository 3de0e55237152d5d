"""Read and measure corrupt SWC files: `python tests/support/fuzz_swc.py DIRECTORY ITERATIONS`."""

import sys
from pathlib import Path

import numpy as np
from neuron_samples import SMALL_SWC, format_swc, generate_random_rows

from celltaxa.errors import InputError
from celltaxa.neurons.features.descriptors import compute_descriptors
from celltaxa.neurons.features.skeleton import align_morphology
from celltaxa.neurons.features.thumbnail import create_thumbnail
from celltaxa.neurons.io.reader import read_tracing
from celltaxa.neurons.morphometry.single_neuron import measure_morphology

MUTATIONS = [bytes([byte]) for byte in b"\n\r#,;.-+eEn01 \t\x00\xff"] + [b"9" * 40, b"e308", b"NA"]


def generate_corrupt_swc(rng):
    if rng.random() < 0.4:
        return format_swc(generate_random_rows(rng, rng.integers(1, 40), irregular=True)).encode()
    if rng.random() < 0.1:
        return rng.bytes(rng.integers(100))
    content = bytearray(SMALL_SWC.encode())
    for _ in range(rng.integers(1, 4)):
        offset = rng.integers(len(content))
        content[offset : offset + rng.integers(3)] = MUTATIONS[rng.integers(len(MUTATIONS))]
    return content[: rng.integers(3 * len(content))]


def main(directory, iteration_count):
    rng, path, rejected_count = np.random.default_rng(0), directory / "damaged.swc", 0
    for iteration in range(iteration_count):
        path.write_bytes(generate_corrupt_swc(rng))
        try:
            morphology = read_tracing(path)
        except InputError:
            rejected_count += 1
        else:
            measure_morphology(morphology, principal_axes=iteration % 2)
            if iteration % 4 == 0:
                compute_descriptors(align_morphology(morphology))
                create_thumbnail(align_morphology(morphology))
    print(iteration_count - rejected_count, rejected_count)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
