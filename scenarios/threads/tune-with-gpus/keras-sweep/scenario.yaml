description: A Tune sweep over a Keras classifier, on generated data in MNIST's shape
script: main.py
needs: [ray, numpy]
phases: true
params: {gpus: 0, samples: 4000, epochs: 6, reuse_actors: false}
deadline: 10m
