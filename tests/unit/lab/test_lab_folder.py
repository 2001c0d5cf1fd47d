import pytest

from gpulab import LabError, Site
from gpulab.__main__ import main


def test_down_leaves_a_strange_folder_alone(tmp_path, capsys):
    (tmp_path / "thesis.tex").write_text("years of work")

    assert main(["down", "--dir", str(tmp_path)]) == 1
    assert "is not a lab's folder" in capsys.readouterr().err
    assert (tmp_path / "thesis.tex").read_text() == "years of work"


def test_down_accepts_a_site_that_is_already_down(tmp_path):
    assert main(["down", "--dir", str(tmp_path / "gone")]) == 0


def test_a_bad_site_creates_nothing(tmp_path):
    with pytest.raises(LabError, match="unknown key 'host'"):
        Site.up({"host": {}}, tmp_path / "lab")

    assert not (tmp_path / "lab").exists()
