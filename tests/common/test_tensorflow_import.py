import os

from tests import samples


def test_only_startup_notices_are_filtered(tmp_path):
    (tmp_path / "tensorflow.py").write_text(
        "import os; os.write(2, b'I0 oneDNN custom operations are on.\\nno libcuda\\n'); 1 / 0"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "TF_CPP_MIN_LOG_LEVEL": "3"}
    code = "from keml_tf.common.tensorflow_import import *; import_tensorflow()"
    assert samples.run_python("-c", code, env=environment).stderr.startswith(
        "no libcuda\nTraceback"
    )
