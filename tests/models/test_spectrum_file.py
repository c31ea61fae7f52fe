import pytest

import meanfield as mf


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "spectrum.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return mf.Spectrum.load(path)

    return load


@pytest.mark.parametrize(
    "content",
    [
        "eigenvalue,power\n1,0.25\n0.5,0.125\n",
        "\ufeffEigenvalue,POWER\r\n1,0.25\r\n0.5,0.125",
        'power, "eigenvalue"\n"0.25", 1E0\n.125, 0.5 \n',
        "Spectrum of run 3,\n\neigenvalue,power\n\n1,0.25\n,\n0.5,0.125\n\n",
        ",eigenvalue,power,note\n0,1,0.25,a\n1,0.5,0.125,\n",
        "# eigenvalue,power\n1.000e+00,2.500e-01\n5.000e-01,1.250e-01\n",
    ],
)
def test_usual_forms_give_the_clean_result(load, content):
    spectrum = load(content)
    assert (spectrum.eigenvalues.tolist(), spectrum.power.tolist()) == ([1, 0.5], [0.25, 0.125])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("eigenvalue;power\n1;0,25\n", "comma as separator.*eigenvalue;power"),
        ("eigenvalue\tpower\n1\t0.25\n", "comma as separator"),
        ("eigenvalue,power\n1,0,25\n", "line 2 has 3 cells"),
        ('eigenvalue,power\n1,"0,25"\n', "line 2: power is '0,25'"),
        ("eigenvalue,power\n1,0.25\n0.5,\n", "line 3: power is ''"),
        ("eigenvalue,power\nnan,0.25\n", "line 2: eigenvalue is 'nan'"),
        ("eigenvalue,power\n1,0.25\nTotal,0.25\n", "line 3: eigenvalue is 'Total'"),
        ('eigenvalue,power\n1,"0.25\n', "line 2"),
        ("eigenvalue,power,power\n1,2,3\n", "twice"),
        ("1,0.25\n0.5,0.125\n", "no header"),
        ("eigenvalue,power\n", "no modes"),
        ("", "empty"),
        ("eigenvalue,power\n1,0.25\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_other_forms_name_their_cause(load, content, cause):
    with pytest.raises(ValueError, match=cause):
        load(content)
