description: Matrix products and solves, with an element-wise control that uses no BLAS
script: main.py
needs: [numpy]
phases: true
params: {size: 500, repeats: 12}
deadline: 5m
