import pytest

from envlag.config.environments import load_environment, load_with_paste
from envlag.model.errors import BadInput
from tests.pastes import forms

ISSUE = """\
python: is slow for me. On Python 3.10.12 with `batch_size=32`:

```python
lr = 0.1
assert steps==3
```

(rl) me@box:~$ pip list
Package Version     Build Editable project location
------- ----------- ----- -------------------------
numpy   1.26.4
torch   2.4.0+cu121
triton  3.0.0       1
mine    0.1               /code/my project

[notice] A new release of pip is available: 23.0 -> 24.0
(rl) me@box:~$ nvidia-smi
| NVIDIA-SMI 535.104.05     Driver Version: 535.104.05   CUDA Version: 12.2     |
|   0  Tesla T4                       Off | 00000000:00:04.0 Off |            0 |
>>> threadpool_info()
[{'architecture': 'Prescott',
  'filepath': '/env/lib/python3.10/site-packages/numpy.libs/libopenblas64_p.so',
  'internal_api': 'openblas', 'num_threads': 64, 'version': '0.3.23.dev'},
 {'filepath': '/env/lib/libgomp.so', 'internal_api': 'openmp', 'num_threads': 8, 'version': None}]
"""
COLLECT_ENV = """\
Collecting environment information...
PyTorch version: 2.1.0
CUDA used to build PyTorch: 11.8

OS: Ubuntu 22.04.3 LTS (x86_64)
Python version: 3.9.18 (main, Sep 11 2023) [GCC 11.2.0] (64-bit runtime)
CUDA runtime version: 12.3.52
GPU models and configuration: GPU 0: NVIDIA A10
Nvidia driver version: 470.82.01

Versions of relevant libraries:
[pip3] numpy==1.26.0
[pip3] torch==2.1.0
[conda] blas      1.0      mkl
[conda] numpy     1.26.0   py39h5f9d8c6_0
[conda] pytorch   2.1.0    py3.9_cuda11.8_cudnn8.7.0_0    pytorch
"""
UV_LOCK = """\
version = 1
requires-python = ">=3.9"
[[package]]
name = "app"
version = "0.1"
source = { editable = "." }
dependencies = [
  { name = "numpy", version = "2.0.2", marker = "python_full_version < '3.10'" },
  { name = "numpy", version = "2.2.0", marker = "python_full_version >= '3.10'" },
  { name = "colorama", marker = "sys_platform == 'win32'" },
]
[package.optional-dependencies]
docs = [{ name = "sphinx" }]
""" + "".join(
    f'[[package]]\nname = "{name}"\nversion = "{version}"\n'
    for name, version in [("numpy", "2.0.2"), ("numpy", "2.2.0"), ("colorama", "0.4"), ("sphinx", "7")]
)


def read_paste(path):
    return load_with_paste(str(path))[1]


def test_an_issue_gives_its_packages_and_what_its_other_output_shows(write):
    paste = read_paste(write("issue", ISSUE))
    assert paste.versions == {"mine": "0.1", "numpy": "1.26.4", "torch": "2.4.0+cu121", "triton": "3.0.0"}
    assert (paste.python, paste.blas, paste.cuda) == ("3.10.12", "pip", "12.1")
    host = paste.host
    assert (host.driver, host.driver_cuda, host.gpus) == ("535.104.05", "12.2", ("Tesla T4",))
    assert (host.blas, host.blas_kernel) == ("openblas 0.3.23.dev", "Prescott")
    assert [pool.num_threads for pool in paste.thread_pools] == [64, 8]


def test_collect_env(write):
    paste = read_paste(write("env", COLLECT_ENV))
    assert paste.versions == {"blas": "1.0", "numpy": "1.26.0", "pytorch": "2.1.0"}
    assert (paste.python, paste.blas, paste.cuda, paste.host.gpus) == (
        "3.9.18",
        "mkl",
        "11.8",
        ("NVIDIA A10",),
    )
    assert "only some" in " ".join(paste.warnings)


def test_a_uv_lock_keeps_each_packages_marker_and_leaves_out_extras(write):
    assert load_environment(write("lock", UV_LOCK)).pip == (
        'numpy==2.0.2; python_full_version < "3.10"',
        'numpy==2.2.0; python_full_version >= "3.10"',
        'colorama==0.4; sys_platform == "win32"',
    )


@pytest.mark.parametrize(
    ("text", "versions"),
    [
        ("NumPy==1.26.4\r\nA_b.c==2\r\n".encode("utf-16"), {"numpy": "1.26.4", "a-b-c": "2"}),
        ("numpy\nscipy >= 1.2  # fast\n", {"numpy": None, "scipy": None}),
        ("a @ file:///build/a_1695989787169/work\nb==1", {"a": None, "b": "1"}),
        ("ray @ file:///w/ray-2.9.0-cp310-cp310-linux_x86_64.whl#sha256=0", {"ray": "2.9.0"}),
        ("# Editable install with no version control (me==0.1)\n-e /code/x", {"me": "0.1"}),
        (
            "-e git+ssh://git@example.org/a/b.git@c0#egg=D4\ngit+https://example.org/a/e.git@f/g",
            {"d4": None, "e": None},
        ),
        ("a==1\nb@git+https://example.org/a/b@main#egg=b\nc==2", {"a": "1", "b": None, "c": "2"}),
        ("a==1\nb@https://example.org/b-2.0%2Bcpu-py3-none-any.whl", {"a": "1", "b": "2.0+cpu"}),
        ("```\na==1\n```\n" + "".join(f"| step{n} | 1.5 | 0.3 |\n" for n in range(5)), {"a": "1"}),
        ("a==1  # as pip list shows\nb==2", {"a": "1", "b": "2"}),
        (forms.pip_list({"a": "1"}) + "\nUbuntu 22.04\nCUDA 12.1", {"a": "1"}),
        (forms.conda_list({"a": "1", "b": "2"}) + "Ray 2.9 is slow", {"a": "1", "b": "2"}),
        ("a==1\n```\nimport a\nn==3\n```\n```\niter   1.5\nloss   0.3\n```", {"a": "1"}),
        ("numpy=1.26\nscipy=1.11\npandas", {"numpy": "1.26", "scipy": "1.11", "pandas": None}),
        ("numpy    1.26.4\nscipy    1.11.0", {"numpy": "1.26.4", "scipy": "1.11.0"}),
        ("| Package | Version |\n|---|---|\n| numpy | 1.26.4 |", {"numpy": "1.26.4"}),
        (
            "Hi\n\nI have:\n- `numpy==1.26.4`\n- typing\\_extensions&gt;=4\n\nThanks",
            {"numpy": "1.26.4", "typing-extensions": None},
        ),
        (
            "```\nnumpy==1\nb==2\n```\n```\n$ conda list\nnumpy  1  py39_0\nxz  5  h0_0\n```",
            {"numpy": "1", "b": "2", "xz": "5"},
        ),
        ("$ pip freeze | grep a\na==1\n$ pip freeze | grep b\nb==2", {"a": "1", "b": "2"}),
    ],
)
def test_reads_what_people_paste(write, text, versions):
    assert read_paste(write("env.yaml", text)).versions == versions


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("numpy==1.26.4", (None, None, None)),
        ("opencv-python==3.4.2.17", (None, None, None)),
        ("dependencies:\n- python<3.11", (None, None, None)),
        ("numpy=1.26.4=py310h0_0\nlibblas=3.9.0=20_linux64_netlib", ("3.10", "netlib", None)),
        ("numpy=1.26.4=pypi_0\nlibblas=3.9.0=20_linux64_mkl", (None, "pip", None)),
        ("pytorch=2.4=py3.8_cuda11.8_cudnn9_0\ncuda-version=12.6=3", ("3.8", None, "11.8")),
        ("torch==2.4.0+cpu\nnvidia-cuda-runtime-cu12==12.1.105", (None, None, None)),
        ("numpy==1.21\n>>> np.show_config()\nblas_mkl_info:\n  libraries = ['mkl_rt']", (None, "mkl", None)),
        ("numpy==2.0\n>>> np.show_config()\n  blas:\n    found: true\n    name: blas", (None, None, None)),
        ("Python 3.9 was fine, Python 3.11 is not.\n```\nray==2.9\n```", (None, None, None)),
    ],
)
def test_infers_python_blas_and_cuda(write, text, facts):
    paste = read_paste(write("p", text))
    assert (paste.python, paste.blas, paste.cuda) == facts


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("a==1\nb=2\nc==3", "Line 2: `b=2` is not read"),
        ("a==1\nb==2\nc==", "Line 3: `c==` is not read"),
        ("a==1\nb==2; os_name != 'x\\ny'\nc==3", "Line 2: `b==2;"),
        ("a==1\nb==2\na==1", "repeated on line 3"),
        ("dependencies:\n- numpy=1.24\n- pip:\n  - numpy==1.26", "conda's 1.24 on line 2, and pip's 1.26"),
        ("a==1\n-r ../secret.txt", "Line 2: `../secret.txt` is not a requirements file in this one's folder"),
        ("It is slow.\nVery slow.\n```\na==1\n```", "No packages are taken from lines 1-2"),
    ],
)
def test_nothing_is_dropped_in_silence(write, text, warning):
    write("secret.txt", "b==1")
    assert warning in "\n".join(read_paste(write("in/p", text)).warnings)


def test_follows_requirements_files_beside_it(write):
    write("base.txt", "b==2\n-r all.txt")
    assert read_paste(write("all.txt", "-r base.txt\na==1")).versions == {"a": "1", "b": "2"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "p:1: the file holds no environment"),
        ("Training is slow.\nAny ideas?", "no list of packages on lines 1-2"),
        ("```\nimport ray\nx = 1\n```", "no environment"),
        ("a==1\nb==1\nA==2", "p:3: there are two versions of a: 1 on line 1, and 2 on line 3"),
        (
            "Fast:\na==1\nb==1\n\nSlow:\na==1\nc==1",
            "requirements on lines 2-3, and requirements on lines 6-7",
        ),
        ("| | fast | slow |\n|-|-|-|\n| a | 1.24 | 1.26 |\n| b | 2.8 | 2.9 |", "no environment"),
        ("a==1\na>=2", "two versions of a"),
        ("```\na==1\n```\nand\n```\na==2\n```", "a is 1 on line 2, and 2 on line 6"),
        ("```\na==1\n```\n```\na==1\nb==1\n```", "two environments here: requirements on line 2, and"),
        (forms.pip_list({"a": "1"}) + forms.pip_list({"a": "2"}), "lines 1-3, and pip list on lines 4-6"),
        (forms.environment_yml({"a": "1"}) + forms.environment_yml({"a": "2"}), "two environments"),
        ("```\nblas=1=mkl\n```\n```\nblas=1=openblas\n```", "two environments"),
        ("dependencies:\n- a=1\n  - b=2", "p:2: this item of `dependencies` is not one package"),
        ('[{"name": "a", "version": "1"},]', "not valid JSON"),
        ('[{"name": "a"}]', "is not a package with a version"),
        ("```yaml\npython: 3.11\n```", "inside a Markdown fence"),
        (UV_LOCK[:170], "not valid TOML"),
        ("dependencies: &a\n- *a", "nested more than"),
        pytest.param("a==1\n" * 1_000_001, "limit of 5 MB", id="size"),
    ],
)
def test_bad_input_is_named_with_its_lines(write, refusal, text, message):
    assert message in refusal(load_environment, write("p", text)).what


@pytest.mark.parametrize("indent", ["\t", "    ", "  "])
def test_an_environment_yml_may_be_indented_with_tabs(write, indent):
    text = "name: x\ndependencies:\n\t- python=3.10\n\t- numpy=1.26\n\t- pip:\n\t\t- requests==2.31.0\n"
    environment = load_environment(write("environment.yml", text.replace("\t", indent)))
    assert (environment.python, environment.conda) == ("3.10", ("numpy=1.26",))
    assert environment.pip == ("requests==2.31.0",)


def test_an_environment_file_is_no_paste(write):
    assert read_paste(write("e.txt", "pip:\n- numpy==1.26\n- scipy==1.11")) is None


@pytest.mark.parametrize(
    "text", ["2c2\n< six==1.16.0\n---\n> idna==3.7\n", "@@ -1,2 +1,2 @@\n a==1\n-b==1\n+c==2\n"]
)
def test_a_diff_of_two_lists_is_refused(tmp_path, text):
    (tmp_path / "paste").write_text(text)
    with pytest.raises(BadInput, match="paste:1: this is a diff"):
        read_paste(tmp_path / "paste")


def test_two_cuda_runtimes_leave_cuda_unknown(tmp_path):
    (tmp_path / "paste").write_text("nvidia-cuda-runtime-cu11==11.8.89\nnvidia-cuda-runtime-cu12==12.1.105")
    assert read_paste(tmp_path / "paste").cuda is None
