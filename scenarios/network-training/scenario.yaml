description: One small network trained on generated data, in torch or in Keras, with no Ray
script: main.py
needs: [numpy]
phases: true
params: {framework: torch, inputs: 784, width: 256, batch: 256, steps: 200}
deadline: 10m
