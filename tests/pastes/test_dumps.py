import pytest

from envlag.config.environments import load_with_paste
from tests.pastes import forms

DUMPS = {
    "pandas": (
        "INSTALLED VERSIONS\n------------------\ncommit     : 0abc\npython     : 3.10.4.final.0\n"
        "python-bits: 64\nOS         : Linux\nOS-release : 6.1.0\n\npandas     : 2.1.4\npytz       : 2023.3\n"
        "dateutil   : 2.8.2\nCython     : None\nlxml.etree : 4.9.3\npsycopg2   : 2.9.9 (dt dec pq3)\n",
        {
            "pandas": "2.1.4",
            "pytz": "2023.3",
            "python-dateutil": "2.8.2",
            "lxml": "4.9.3",
            "psycopg2": "2.9.9",
        },
    ),
    "scikit-learn": (
        "System:\n    python: 3.10.4 (main, Jan 1 2024) [GCC 11]\nexecutable: /opt/python3.9/bin/python\n\n"
        "Python dependencies:\n      sklearn: 1.4.0\n          pip: 23.3\n       Cython: None\n\n"
        "threadpoolctl info:\n       user_api: blas\n   internal_api: openblas\n        version: 0.3.23\n",
        {"scikit-learn": "1.4.0", "pip": "23.3"},
    ),
    "scipy": (
        "1.11.4 1.26.2 sys.version_info(major=3, minor=10, micro=4, releaselevel='final', serial=0)\n"
        "Build Dependencies:\n  blas:\n    name: openblas\n    version: 0.3.21\n"
        "Compilers:\n  cython:\n    version: 0.29.36\n",
        {"scipy": "1.11.4", "numpy": "1.26.2"},
    ),
    "numpy": (
        "### Python and NumPy Versions:\n\n1.26.2\n3.10.4 (main, Jan 1 2024) [GCC 11.2.0]\n",
        {"numpy": "1.26.2"},
    ),
    "numpy.show_runtime": (
        "[{'numpy_version': '1.26.2',\n  'python': '3.10.4 (main, Jan 1 2024) [GCC 11.2.0]'}]\n",
        {"numpy": "1.26.2"},
    ),
    "jax": (
        "jax:    0.4.30\njaxlib: 0.4.30\npython: 3.10.4 | packaged by conda-forge | (main) [GCC 12.3.0]\n"
        "jax.devices (1 total, 1 local): [cpu(id=0)]\nprocess_count: 1\n",
        {"jax": "0.4.30", "jaxlib": "0.4.30"},
    ),
    "transformers": (
        "- `transformers` version: 4.40.0\n- Platform: Linux-5.15.0-x86_64\n- Python version: 3.10.4\n"
        "- Huggingface_hub version: 0.22.2\n- PyTorch version (GPU?): 2.2.0+cu121 (True)\n"
        "- Tensorflow version (GPU?): not installed (NA)\n",
        {"transformers": "4.40.0", "huggingface-hub": "0.22.2", "torch": "2.2.0+cu121"},
    ),
    "stable-baselines3": (
        "- OS: Linux-6.1 # 1 SMP\n- Python: 3.10.4\n- Stable-Baselines3: 2.3.0\n- GPU Enabled: True\n"
        "- OpenAI Gym: 0.26.2\n",
        {"stable-baselines3": "2.3.0", "gym": "0.26.2"},
    ),
    "lightning": (
        "* CUDA:\n\t- version:  12.1\n* Packages:\n\t- my-own:   0.1\n\t- torch:    2.2.0\n"
        "* System:\n\t- python:   3.10.4\n\t- release:  5.15.0\n",
        {"my-own": "0.1", "torch": "2.2.0"},
    ),
    "an issue form": (
        "### TensorFlow version\n\ntf 2.15\n\n### Python version\n\n3.10.4\n\n### Bazel version\n\n6.1.0\n",
        {"tensorflow": "2.15"},
    ),
    "typed": ("Ray 2.9.0, torch 2.1\nPython 3.10.4\nUbuntu 22.04\n", {"ray": "2.9.0", "torch": "2.1"}),
    "pip show": ("Python 3.10.4\nName: numpy\nVersion: 1.26.2\nRequires:\n", {"numpy": "1.26.2"}),
    "diffusers": (
        "- \U0001f917 Diffusers version: 0.30.0\n- Python version: 3.10.4\n",
        {"diffusers": "0.30.0"},
    ),
    "tensorflow": (
        "- TensorFlow version (see below): v2.3.0-rc2-23-gb36436b087 2.3.0\n- Python version: 3.10.4\n",
        {"tensorflow": "2.3.0"},
    ),
    "from its Python on": (
        "python: 3.10.4\npip: 23.3\nsklearn: 1.4.0\n",
        {"pip": "23.3", "scikit-learn": "1.4.0"},
    ),
    "on one line": (
        "INSTALLED VERSIONS --- commit : 0abc python : 3.10.4.final.0 pandas : 2.1.4 pytz : 2023.3\n",
        {"pandas": "2.1.4", "pytz": "2023.3"},
    ),
    "a dict": (
        "{'OS': 'Linux', 'Python': '3.10.4', 'PyTorch': '2.2.0', 'Gym': '0.21.0'}\n",
        {"torch": "2.2.0", "gym": "0.21.0"},
    ),
    "a prompt": ("Python 3.10.4\n>>> import cv2, jax\n>>> jax.__version__\n'0.4.30'\n", {"jax": "0.4.30"}),
    "a table with notes": (
        "Python 3.10.4\n\n| Package | Version | Notes |\n|---|---|---|\n| mine | 1.0 | from pip, I think |\n",
        {"mine": "1.0"},
    ),
    "a table": (
        "Package | Version\n:-- | --:\n**PyTorch** |2.1.0\n`my-own` | 3\nCUDA | 12.1\nPython | 3.10.4\n",
        {"torch": "2.1.0", "my-own": "3"},
    ),
    "a table of anything": (
        "| What | Version |\n|---|---|\n| Python | 3.10.4 |\n| BIOS | 1.2.3 |\n| sklearn | 1.4.0 |\n",
        {"scikit-learn": "1.4.0"},
    ),
}


def read(write, text):
    return load_with_paste(write("issue.md", text))[1]


@pytest.mark.parametrize("name", DUMPS)
def test_a_dump_gives_its_python_and_packages_and_says_that_it_is_partial(write, name):
    text, versions = DUMPS[name]
    for wrapping in forms.WRAPPINGS:
        paste = read(write, wrapping(text))
        assert (paste.versions, paste.python) == (versions, "3.10.4")
        assert "only some" in " ".join(paste.warnings)


@pytest.mark.parametrize(
    ("text", "versions"),
    [
        ("$ pip list | grep -i sim\nsim 1.0\nsimple 2", {"sim": "1.0", "simple": "2"}),
        ("sim      1.0\nsimple   2", {"sim": "1.0", "simple": "2"}),
        ("$ pip freeze | grep -n sim\n3:sim==1.0\n--\n9:simple==2", {"sim": "1.0", "simple": "2"}),
        ("$ conda list | grep sim\nsim  1.0  pypi_0  pypi", {"sim": "1.0"}),
        ("It is slow.\nI have these:\ntorch   2.1.0\nAny ideas?", {"torch": "2.1.0"}),
        (
            "pandas : 2.1.4\nnumpy : 1.26.2\nAnd:\n```\na==1\n```",
            {"pandas": "2.1.4", "numpy": "1.26.2", "a": "1"},
        ),
    ],
)
def test_a_list_that_was_cut_says_so(write, text, versions):
    paste = read(write, text)
    assert paste.versions == versions
    assert "only some" in " ".join(paste.warnings)


@pytest.mark.parametrize(
    "around",
    [
        "``` bash\n{}\n```",
        "### Versions\n\n{}\n\n### Installed from\n\nsource\n\n### Severity\n\nHigh\n",
        "Description\n{}\nExpected\n",
        "Timings with the new version:\nnumpy: 1.25\njax: 0.31\n\n{}",
        "Environment:\ndistributed: 1\nrequests: 100\n\n{}",
        "```python\nimport os\nx==1\n```\n```\n{}\n```",
        "```{}```",
        "Setup\n-----\n{0}\n{0}",
        "<!-- Such as\nRay version: 2.0.0\nb==2 -->\n{}",
        "It takes:\n\nnumpy: 1.25\njax: 0.31\n\n```\n{}\n```",
        "| Library | Seconds |\n|---|---|\n| numpy | 1.25 |\n| mine | 0.3 |\n\n{}",
        "CUDA: 12.1\nDriver version: 535.104.05\nloss: 0.1.2\n\n{}",
        "```\nFROM x\nRUN pip install \\\nb==2\n```\n```\n{}\n```",
        "```toml\n[tool.ruff]\nfix = true\n```\n```\n{}\n```",
    ],
)
def test_prose_markup_and_timings_are_no_packages(write, around):
    assert read(write, around.format("a==1")).versions == {"a": "1"}


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("numpy: 1.26.2\nmine: 0.1.0", "Line 2: `mine: 0.1.0` is not a package that envlag knows"),
        ("numpy: 1.26.2\nray: 2.8 and 2.9", "Line 2: `ray: 2.8 and 2.9` is not one version"),
        ("Ray version: 2.8.0\n```\nray==2.9.0\n```", "ray is 2.8.0 here, and 2.9.0 on line 3"),
    ],
)
def test_what_is_not_taken_is_named(write, text, warning):
    assert warning in " ".join(read(write, text).warnings)


def test_a_requirements_file_keeps_its_capitals(write):
    assert set(
        load_with_paste(write("requirements.txt", "### Web\nWerkzeug\n\nQuart\na==1"))[1].versions
    ) == {"werkzeug", "quart", "a"}


def test_two_dumps_are_two_environments(write, refusal):
    text = DUMPS["jax"][0]
    assert "two versions of jax" in refusal(read, write, text + text.replace("0.4.30", "0.4.31")).what


def test_variables_beside_a_dump_are_not_dropped(write, refusal):
    assert "environment file" in refusal(read, write, "numpy: 1.26.2\nenv: {OMP_NUM_THREADS: 1}").fix
