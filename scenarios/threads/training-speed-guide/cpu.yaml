# Ray is not used. With it, this is the image that `quick` and `idle-gpu` have built already.
python: "3.11"
as_of: 2026-12-20
blas: openblas
conda: ["pytorch=*=cpu*"]
pip: ["ray[rllib]"]
