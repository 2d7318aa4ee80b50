"""Controller for optical grading machines."""

import os

# Official ONNX Runtime builds send telemetry unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
