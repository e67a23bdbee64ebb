/* Five estimators on the same white data. Adds up the squared deviation by iteration and estimator. */
#include "lanes.h"

enum { ATC, CTA, ISOLATED, ATC_NLMS, ATC_SIGN_ERROR, ESTIMATORS };
typedef struct { taps u; doubles d; } reading;
typedef struct { int nodes; const int *row_starts, *columns; const double *weights, *truth; } network;

/* One iteration of one estimator, which is a constant wherever this is inlined. */
static inline __attribute__((always_inline)) doubles
iterate(int estimator, double step, network net, const reading *readings, taps *restrict w,
        taps *restrict adapted) {
  doubles total = {0};
  for (int k = 0; k < net.nodes; k++) {
    const taps *u = &readings[k].u;
    doubles error = readings[k].d - inner(u, w + k);
    if (estimator == ATC_NLMS) error /= inner(u, u) + 1e-6;
    if (estimator == ATC_SIGN_ERROR)
      error = (doubles)(((double_words)error & 1ull << 63) | (double_words)((doubles){0} + 1));
    taps next;
    for (int m = 0; m < TAPS; m++) next.tap[m] = w[k].tap[m] + step * error * u->tap[m];
    for (int m = 0; m < TAPS; m++) (estimator == ISOLATED ? w : adapted)[k].tap[m] = next.tap[m];
    if (estimator == ISOLATED || estimator == CTA) total += deviation(&next, net.truth);
  }
  for (int k = 0; k < net.nodes && estimator != ISOLATED; k++) {
    taps mean = {0};
    for (int j = net.row_starts[k]; j < net.row_starts[k + 1]; j++)
      for (int m = 0; m < TAPS; m++) mean.tap[m] += net.weights[j] * adapted[net.columns[j]].tap[m];
    for (int m = 0; m < TAPS; m++) w[k].tap[m] = mean.tap[m];
    if (estimator != CTA) total += deviation(&mean, net.truth);
  }
  return total;
}

void simulate(int first, int end, int iterations, int nodes, double *totals, const double *truth,
              const double *noise, const int *row_starts, const int *columns, const double *weights,
              const double *steps) {
  network net = {nodes, row_starts, columns, weights, truth};
  int pairs = ((TAPS + 1) * nodes + 1) / 2;
  draw *normal = cleared(2 * pairs, sizeof(draw));
  reading *readings = cleared(nodes, sizeof(reading));
  taps *adapted = cleared(nodes, sizeof(taps));
  doubles *curves = cleared((size_t)iterations * ESTIMATORS, sizeof(doubles));
  for (int run = first; run < end; run += RUNS) {
    generator g = seeded(run);
    taps(*estimates)[ESTIMATORS][nodes] = cleared(2 * ESTIMATORS * nodes, sizeof(taps));
    for (int i = 0; i < iterations; i++) {
      fill_bits(&g, normal, 2 * pairs);
      make_normal(normal, pairs);
      for (int half = 0; half < 2; half++) {
        const draw *z = normal;
        for (int k = 0; k < nodes; k++, z += TAPS + 1) {
          doubles d = noise[k] * widened(z + TAPS, half);
          for (int m = 0; m < TAPS; m++) d += truth[m] * (readings[k].u.tap[m] = widened(z + m, half));
          readings[k].d = d;
        }
#define ITERATE(e) \
  curves[i * ESTIMATORS + e] += iterate(e, steps[e], net, readings, estimates[half][e], adapted)
        ITERATE(ATC), ITERATE(CTA), ITERATE(ISOLATED), ITERATE(ATC_NLMS), ITERATE(ATC_SIGN_ERROR);
      }
    }
    free(estimates);
  }
  sum_lanes_and_free(curves, (size_t)iterations * ESTIMATORS, totals);
  free(normal), free(readings), free(adapted);
}
