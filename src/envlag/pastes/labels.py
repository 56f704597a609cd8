"""What version dumps and people call a package -> its name on the index."""

import re

from packaging.utils import canonicalize_name

_OWN_NAME = """
absl-py accelerate adbc-driver-manager adbc-driver-postgresql adbc-driver-sqlite aiohttp ale-py altair anndata
arviz astropy beautifulsoup4 bitsandbytes blosc bokeh boto3 botocore bottleneck brax brotli cartopy catboost
cftime chex cloudpickle connectorx cvxopt cvxpy cython dask dataframe-api-compat datasets deepspeed deltalake
diffusers distributed django dm-control dm-haiku duckdb einops envpool equinox fastapi fastexcel fastparquet
fiona flash-attn flask flax flox fsspec gcsfs geopandas gevent gradio great-tables grpcio gym gymnasium
h5netcdf h5py html5lib httpx huggingface-hub hvplot hypothesis ipython jax jaxlib jinja2 joblib jupyterlab
keras librosa lightgbm lightning lightning-utilities llvmlite lxml markupsafe matplotlib ml-dtypes mlflow
modin mpi4py mujoco mypy narwhals nc-time-axis nest-asyncio netcdf4 networkx nltk numba numbagg numexpr numpy
numpyro odfpy onnx onnxruntime opencv-python openpyxl optax optimum optuna orbax-checkpoint packaging pandas
pandas-datareader pandas-gbq patsy peft pettingzoo pillow pint pip plotly polars protobuf psutil psycopg
psycopg2 pyarrow pybullet pydantic pydap pygame pyiceberg pymc pymysql pyogrio pyproj pyqt5 pyreadstat pyspark
pytensor pytest python-calamine python-dateutil pytorch-lightning pytz pyxlsb pyyaml qtpy rasterio ray
requests rl-zoo3 s3fs safetensors sb3-contrib scanpy scikit-image scikit-learn scipy seaborn
sentence-transformers sentencepiece setuptools shapely sktime spacy sparse sphinx sqlalchemy stable-baselines3
statsmodels sympy tables tabulate tensorboard tensordict tensorflow tensorflow-probability tf-keras
threadpoolctl timm tokenizers torch torch-geometric torchaudio torchmetrics torchrl torchvision tqdm
transformers triton trl tzdata vllm wandb xarray xformers xgboost xlrd xlsx2csv xlsxwriter xlwt zarr zstandard
"""
_PACKAGES = {name: name for name in _OWN_NAME.split()} | {
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "feather": "feather-format",
    "google-protobuf": "protobuf",
    "grpc": "grpcio",
    "haiku": "dm-haiku",
    "imblearn": "imbalanced-learn",
    "lxml-etree": "lxml",
    "openai-gym": "gym",
    "opencv": "opencv-python",
    "pil": "pillow",
    "pyg": "torch-geometric",
    "pytables": "tables",
    "pytorch": "torch",
    "rllib": "ray",
    "sb3": "stable-baselines3",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "snappy": "python-snappy",
    "tf": "tensorflow",
    "yaml": "pyyaml",
}
_OF_THE_HOST = re.compile(
    r"c?python(?:-bits)?|os(?:-release)?|system|platform|kernel|linux|ubuntu|debian|centos|fedora|rhel|windows"
    r"|mac-?os|wsl|docker|conda|anaconda|g?libc|gcc|clang|llvm|bazel|(?:nvidia-)?driver|cuda(?:-?toolkit)?|cudnn"
    r"|nccl|rocm|[cg]pus?|ram|memory|(?:open)?blas|lapack|libhdf5|libnetcdf|geos|gdal|proj|java"
)


def _normalised(label: str) -> str:
    return canonicalize_name(label.replace(" ", "-"))


def package(label: str) -> str | None:
    return _PACKAGES.get(_normalised(label))


def is_of_the_host(label: str) -> bool:
    """It has a version, and stands among packages, but pip does not install it."""
    return bool(_OF_THE_HOST.fullmatch(_normalised(label)))
