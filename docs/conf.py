"""The manual's site. The API reference is written from each public module's `__all__`."""

import inspect
import shutil
from importlib import import_module
from pathlib import Path

import nearfar

project, release = "nearfar", nearfar.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
html_theme, html_title = "furo", "nearfar"
html_show_copyright = html_copy_source = False
autodoc_typehints = "none"
strip_signature_backslash = True  # or attributes lose their trailing underscore
napoleon_use_ivar, napoleon_use_rtype = True, False

# Members that come from these are scikit-learn's to document.
FOREIGN = "BaseEstimator,TransformerMixin,ClassNamePrefixFeaturesOutMixin,BaseCrossValidator"
FOREIGN += ",ClassifierMixin,RegressorMixin,_MetadataRequester,_SetOutputMixin,tuple,object"
HIDDEN = "shape,set_fit_request,set_partial_fit_request,set_score_request,set_split_request"
HIDDEN += ",set_transform_request"
# What the package asks of constraints.
HIDDEN += ",default_score,joined,known,links,require_enough,strata,values"


def entry(module: str, name: str) -> str:
    value = getattr(import_module(module), name)
    kind = "class" if inspect.isclass(value) else "function" if callable(value) else "data"
    page = f"{name}\n{'=' * len(name)}\n\n.. auto{kind}:: {module}.{name}\n"
    if kind == "class":
        page += f"   :members:\n   :inherited-members: {FOREIGN}\n   :exclude-members: {HIDDEN}\n"
    return page


generated = Path(__file__).with_name("generated")
shutil.rmtree(generated, ignore_errors=True)
for module in "nearfar", "nearfar.evaluation", "nearfar.plot", "nearfar.datasets":
    (generated / module).mkdir(parents=True)
    contents = f"{module}\n{'=' * len(module)}\n\n.. toctree::\n   :glob:\n\n   {module}/*\n"
    (generated / f"{module}.rst").write_text(contents, "utf-8")
    for name in import_module(module).__all__:
        (generated / module / f"{name}.rst").write_text(entry(module, name), "utf-8")
