import runpy
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

PEER = runpy.run_path(str(Path(__file__).parents[2] / "scripts/peers/peer.py"))


def test_peer_script_transfers_from_log_reference_to_count_query(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    class_codes = np.arange(60) % 2
    counts = rng.poisson(rng.gamma(1, 8, (2, 40))[class_codes]).astype(np.float32)
    obs = pd.DataFrame({"batch": np.repeat(["reference", "query"], 30)}, map(str, range(60)))
    paths = [tmp_path / name for name in ("cells.h5ad", "labels.csv", "out.csv")]
    ad.AnnData(np.vstack([np.log1p(counts[:30]), counts[30:]]), obs).write_h5ad(paths[0])
    y_true = pd.DataFrame({"cell": obs.index, "label": np.array(["01", "None"])[class_codes]})
    y_true[:30].to_csv(paths[1], index=False)

    np.testing.assert_allclose(PEER["read_cells"](paths[0]).X.toarray(), counts, rtol=1e-5)
    monkeypatch.setattr("sys.argv", ["peer.py", "linear_svm", *map(str, paths)])
    PEER["main"]()
    assert paths[2].read_text() == y_true[30:].to_csv(index=False)
