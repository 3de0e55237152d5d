"""A fake NeuroMorpho.Org for the loopback server, with the behaviour that its clients recorded."""

import json
import math
from fnmatch import fnmatchcase

SWC_CONTENT = b"1 1 0 0 0 1 -1\n2 3 0 5 0 1 1\n"
NEURON_PATH, MORPHOMETRY_PATH = "/api/neuron/select", "/api/morphometry/select"
DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE = 50, 500


def make_record(neuron_id, cell_type, date="2010-01-01", archive="Allen Cell Types", name=None):
    return {
        "neuron_id": neuron_id,
        "neuron_name": name or f"Cell-{neuron_id}",
        "archive": archive,
        "cell_type": cell_type,
        "upload_date": date,
        "soma_surface": "Not Reported",
    }


def get_swc_path(neuron):
    return f"/dableFiles/{neuron['archive'].lower()}/CNG version/{neuron['neuron_name']}.CNG.swc"


def encode_page(records, records_key, query):
    if not records:
        return None  # No match is HTTP 404.
    size = min(int(query.get("size", DEFAULT_PAGE_SIZE)), MAX_PAGE_SIZE)
    index, page_count = int(query.get("page", 0)), math.ceil(len(records) / size)
    records = sorted(records, key=lambda neuron: str(neuron["neuron_id"]))  # Lexical order.
    page = {"size": size, "totalElements": len(records), "totalPages": page_count, "number": index}
    page_records = records[index * size : (index + 1) * size]
    embedded = {"_embedded": {records_key: page_records}} if page_records else {}
    return json.dumps({"page": page} | embedded).encode()


def serve_neurons(server, neurons, get_swc_content=lambda neuron: SWC_CONTENT):
    def select_neurons(query):
        # Substrings match, which is the least specific behaviour that the real server may have.
        patterns = [f"*{term}*" for term in query["q"].removeprefix("cell_type:").split(",")]
        matches = [
            neuron
            for neuron in neurons
            if any(fnmatchcase(term, p) for term in neuron["cell_type"] or [] for p in patterns)
        ]
        return encode_page(matches, "neuronResources", query)

    def select_measurements(query):
        requested_ids = set(map(int, query["q"].removeprefix("Neuron_id:").split(",")))
        matches = [
            {
                "neuron_id": neuron_id,
                "neuron_name": "x",
                "soma_Surface": None,
                "n_stems": float(neuron_id % 7),
                "eucDistance": neuron_id / 2,
                "length": 3.0 * neuron_id,
            }
            for neuron in neurons
            if (neuron_id := neuron["neuron_id"]) in requested_ids
        ]
        return encode_page(matches, "measurements", query)

    server.routes |= {get_swc_path(neuron): get_swc_content(neuron) for neuron in neurons}
    server.routes[NEURON_PATH] = select_neurons
    server.routes[MORPHOMETRY_PATH] = select_measurements
    server.routes["/api/health"] = b'{"status": "UP"}'
