"""The whole sweep is the steady work, since starting its actors is part of what a sweep costs."""

from envlag_trial import note_process, params, phase

settings = {"trials": 4, "epochs": 3, "size": 600, **params()}

with phase("import"):
    import envlag_ray
    import numpy as np
    from ray import tune


class Regression(tune.Trainable):
    def setup(self, config):
        size = config["size"]
        self.inputs, self.targets = np.random.RandomState(0).standard_normal((2, size, size)) / size**0.5
        self.weights = np.full((size, size), 1e-3)

    def reset_config(self, config):
        self.setup(config)
        return True

    def step(self):
        for _ in range(6):
            error = self.inputs @ self.weights - self.targets
            self.weights -= self.config["rate"] * (self.inputs.T @ error)
        note_process()
        return {"loss": float(np.mean(error**2))}


with phase("ray start"):
    envlag_ray.start()

with phase("warm-up"):
    pass  # nothing is warmed, and this only tells envlag that start-up is over

with phase("sweep", work=settings["trials"], unit="trial"):
    tune.run(
        Regression,
        config={
            "rate": tune.grid_search([0.2 / (1 + n) for n in range(settings["trials"])]),
            "size": settings["size"],
        },
        stop={"training_iteration": settings["epochs"]},
        reuse_actors=True,  # its default has changed twice
        checkpoint_at_end=False,
        verbose=0,
    )

envlag_ray.finish()
