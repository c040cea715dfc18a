"""Pickles the models that tests/data holds as files, with the same answers.

Those pickles stand for what users have stored. Run this only to pin a release, under a new name.
"""

import pickle
import zipfile
from pathlib import Path

import nearfar as nf

DATA = Path(__file__).parents[1] / "data"
PICKLES = DATA / "pickles-0.2.0.zip"

if __name__ == "__main__":
    with zipfile.ZipFile(PICKLES, "x", zipfile.ZIP_DEFLATED) as archive:
        for name in "classifier", "regressor", "index", "adapter", "bits", "int8", "router":
            archive.writestr(name, pickle.dumps(nf.load(DATA / f"{name}.npz")))
