/* Diffusion of extended Kalman filters, as an engineer would write it on a matrix library.
 * Its nodes read each other's memory, so it packs no message and checks none. */
#include <math.h>
#include <string.h>

#include "matrix.h"

#define MATRIX(name, rows, columns) \
    real name##_data[(rows) * (columns)]; \
    Matrix name = {rows, columns, name##_data}

static struct {
    real x[SIZE], p[SIZE * SIZE], information[SIZE * SIZE], weighted[SIZE];
} nodes[NODES];

/* What this sensor would read at x, and the gradient h of that. */
static real expected(int sensor, const real *x, real *h)
{
    const real *position = positions + 3 * sensor;
    const real dx = x[0] - position[0], dy = x[1] - position[1], dz = HEIGHT - position[2];
    const real square = dx * dx + dy * dy + dz * dz;
    const real y = RANGES ? SQRT(square) : POWER - 5 * EXPONENT * LOG10(square);
    const real slope = RANGES ? 1 / y : -10 * EXPONENT * (real)0.4342944819032518 / square;
    memset(h, 0, SIZE * sizeof *h);
    h[0] = slope * dx, h[1] = slope * dy;
    return y;
}

static void predict(Matrix *x, Matrix *p)
{
    Matrix f = {SIZE, SIZE, (real *)transition}, q = {SIZE, SIZE, (real *)motion_noise};
    MATRIX(moved, SIZE, 1);
    MATRIX(fp, SIZE, SIZE);
    MATRIX(ft, SIZE, SIZE);
    multiply(&f, x, &moved);
    memcpy(x->data, moved.data, sizeof moved_data);
    multiply(&f, p, &fp);
    transpose(&f, &ft);
    multiply(&fp, &ft, p);
    add_scaled(p, 1, &q);
}

/* Every reading of a step is linearised at the prediction. */
static void update(Matrix *shift, Matrix *p, const real *prediction, int sensor, real y)
{
    MATRIX(h, 1, SIZE);
    MATRIX(ht, SIZE, 1);
    MATRIX(pht, SIZE, 1);
    MATRIX(spread, 1, 1);
    MATRIX(inverse, 1, 1);
    MATRIX(gain, SIZE, 1);
    MATRIX(explained, 1, 1);
    MATRIX(khp, SIZE, SIZE);
    const real innovation = y - expected(sensor, prediction, h.data);
    transpose(&h, &ht);
    multiply(p, &ht, &pht);
    multiply(&h, &pht, &spread);
    spread.data[0] += VARIANCE;
    invert(&spread, &inverse);
    multiply(&pht, &inverse, &gain);
    multiply(&h, shift, &explained);
    add_scaled(shift, innovation - explained.data[0], &gain);
#ifdef LEAN /* P - K (H P), which saves a product of two square matrices */
    MATRIX(hp, 1, SIZE);
    multiply(&h, p, &hp);
    multiply(&gain, &hp, &khp);
#else /* P - (K H) P: the libraries multiply I - K H by P */
    MATRIX(kh, SIZE, SIZE);
    multiply(&gain, &h, &kh);
    multiply(&kh, p, &khp);
#endif
    add_scaled(p, -1, &khp);
}

static void adapt(int k, int step, const real *readings)
{
    Matrix x = {SIZE, 1, nodes[k].x}, p = {SIZE, SIZE, nodes[k].p};
    Matrix information = {SIZE, SIZE, nodes[k].information}, weighted = {SIZE, 1, nodes[k].weighted};
    MATRIX(shift, SIZE, 1);
    memset(shift_data, 0, sizeof shift_data);
    if (step) predict(&x, &p);
    update(&shift, &p, x.data, k, readings[k]);
    for (int link = starts[k]; link < starts[k + 1]; link++)
        update(&shift, &p, x.data, senders[link], readings[senders[link]]);
    add_scaled(&x, 1, &shift);
    if (!COMBINES) return;
    invert(&p, &information);
    multiply(&information, &x, &weighted);
}

static void combine(int k)
{
    Matrix x = {SIZE, 1, nodes[k].x}, p = {SIZE, SIZE, nodes[k].p};
    MATRIX(information, SIZE, SIZE);
    MATRIX(weighted, SIZE, 1);
    memset(information_data, 0, sizeof information_data);
    memset(weighted_data, 0, sizeof weighted_data);
    for (int link = starts[k] - 1; link < starts[k + 1]; link++) {
        const int sender = link < starts[k] ? k : senders[link];
        const real weight = link < starts[k] ? own_weights[k] : weights[link];
        Matrix matrix = {SIZE, SIZE, nodes[sender].information};
        Matrix vector = {SIZE, 1, nodes[sender].weighted};
        add_scaled(&information, weight, &matrix);
        add_scaled(&weighted, weight, &vector);
    }
    invert(&information, &p);
    multiply(&p, &weighted, &x);
}

void network_start(void)
{
    for (int k = 0; k < NODES; k++) {
        memcpy(nodes[k].x, prior_mean, sizeof nodes->x);
        memcpy(nodes[k].p, prior_covariance, sizeof nodes->p);
    }
}

const real *network_step(int step, const real *readings)
{
    for (int k = 0; k < NODES; k++) adapt(k, step, readings);
    for (int k = 0; k < NODES && COMBINES; k++) combine(k);
    return nodes->x;
}
