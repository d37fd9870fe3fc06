import errno
import fcntl

import pytest

from keml_tf import UserError
from keml_tf.runs import locking
from tests import samples


@pytest.fixture
def without_flock(monkeypatch):
    def flock(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)


def test_second_process_is_refused(keml_copy):
    with locking.lock_run(keml_copy):
        result = samples.run_python("-m", "keml_tf.main", f"--run_dir={keml_copy}")
    assert result.returncode == 1
    assert "Another process is training" in result.stderr


def test_stale_lock_without_flock_is_named_with_its_remedy(without_flock, tmp_path):
    with locking.lock_run(tmp_path):
        pid, _, *other_lines = (tmp_path / ".soft_lock").read_text().split("\n")
    (tmp_path / ".soft_lock").write_text("\n".join([pid, "another-host", *other_lines]))
    with (
        pytest.raises(UserError, match=r"\.soft_lock.*delete that file"),
        locking.lock_run(tmp_path),
    ):
        pass
    (tmp_path / ".soft_lock").unlink()
    with locking.lock_run(tmp_path):
        assert (tmp_path / ".soft_lock").exists()
