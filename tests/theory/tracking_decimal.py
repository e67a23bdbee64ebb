"""The textbook recursion of Kalman filters and their true errors, with 150 digits."""

import decimal

import numpy as np

exact = np.vectorize(decimal.Decimal, otypes=[object])


def inverse(matrix):
    rows = np.hstack([matrix, exact(np.eye(len(matrix)))])
    for k in range(len(matrix)):  # it is positive definite, so it needs no pivoting
        pivot = rows[k] / rows[k, k]
        rows = rows - np.outer(rows[:, k], pivot)
        rows[k] = pivot
    return rows[:, len(matrix) :]


def blocks(matrices):
    return np.block(
        [[m * int(k == j) for j in range(len(matrices))] for k, m in enumerate(matrices)]
    )


@np.errstate(all="ignore")
def curves(f, q, h, r, prior, counts, weights, pools, steps):
    """By step and node, the variances of the errors. Node k reads h[l] counts[k, l] times."""
    with decimal.localcontext(prec=150):
        f, q, h, r, prior, counts, weights = map(exact, (f, q, h, r, prior, counts * 1.0, weights))
        nodes, eye, rows = len(h), exact(np.eye(len(f))), []
        weights = weights / weights.sum(axis=1, keepdims=True)
        each = [hk.T @ hk / rk for hk, rk in zip(h, r, strict=True)]
        heard, mix = np.kron(counts, eye), np.kron(weights, eye)
        own, joint = [prior] * nodes, np.tile(prior, (nodes, nodes))
        noise = heard @ blocks(each) @ heard.T
        for _ in range(steps):
            before = list(map(inverse, own))
            after = np.array(before) + np.tensordot(counts, np.array(each), 1)
            own = list(map(inverse, np.tensordot(weights, after, 1) if pools else after))
            gain = blocks(own) @ mix if pools else mix @ blocks(own)
            joint = gain @ (blocks(before) @ joint @ blocks(before) + noise) @ gain.T
            rows.append(joint.diagonal().reshape(nodes, -1).astype(float))
            own, move = [f @ p @ f.T + q for p in own], blocks([f] * nodes)
            joint = move @ joint @ move.T + np.tile(q, (nodes, nodes))
        return np.array(rows)
