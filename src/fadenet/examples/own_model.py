"""A model of one's own: three cameras that each see one shadow of a pendulum."""

import numpy as np

import fadenet

STEP = 0.05  # seconds


def swing(x):
    rate = x[1] - 9.81 * np.sin(x[0]) * STEP
    return np.array([x[0] + rate * STEP, rate])


def shadow(x, node):
    return np.sin(x[0] - node * np.pi / 3)


scenario = fadenet.Scenario(
    network={"nodes": 3, "topology": "line"},
    model={
        "kind": "state-space",
        "motion": {
            "kind": "function",
            "function": swing,
            "noise_input": [[0.0], [1.0]],
            "noise_covariance": 0.002,
        },
        "sensor": {"kind": "function", "function": shadow, "noise_variance": 0.05},
        "prior": {"mean": [1.0, 0.0], "covariance": 0.1},
    },
    estimators={
        name: {"strategy": name, "rule": "extended-kalman"}
        for name in ("isolated", "atc", "centralized")
    },
    simulation={"iterations": 400, "tail": 200, "runs": 500},
)

if __name__ == "__main__":
    result = fadenet.simulate(scenario)
    print("RMS error of the angle, by node:")
    print(result.rmse.sel(component=0).to_pandas().round(4))
