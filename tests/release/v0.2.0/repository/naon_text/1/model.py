from naon_export.text_model import TritonPythonModel  # noqa: F401
