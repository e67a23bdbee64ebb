/* Incremental LMS over Rayleigh links. Adds up the squared deviation by iteration and node. */
#include "lanes.h"

void simulate(int first, int end, int iterations, int nodes, double *totals, const double *truth,
              const double (*root)[TAPS][TAPS], const double *noise, const double *link_noise,
              const double *gain_scale, const double *step) {
  int pairs = ((2 * TAPS + 1) * nodes + 1) / 2;
  draw *normal = cleared(2 * pairs + nodes, sizeof(draw)), *gain = normal + 2 * pairs;
  doubles *curves = cleared((size_t)iterations * nodes, sizeof(doubles));
  for (int run = first; run < end; run += RUNS) {
    generator g = seeded(run);
    taps tokens[2] = {0};
    for (doubles *curve = curves; curve < curves + (size_t)iterations * nodes;) {
      fill_bits(&g, normal, 2 * pairs + nodes);
      make_normal(normal, pairs);
      make_rayleigh(gain, nodes);
      const draw *z = normal;
      for (int k = 0; k < nodes; k++, curve++, z += 2 * TAPS + 1)
        for (int half = 0; half < 2; half++) {
          taps u, *w = tokens + half;
          doubles h = *gain_scale * widened(gain + k, half);
          doubles error = noise[k] * widened(z + 2 * TAPS, half);
          for (int m = 0; m < TAPS; m++) {
            u.tap[m] = root[k][m][0] * widened(z, half);
            for (int n = 1; n <= m; n++) u.tap[m] += root[k][m][n] * widened(z + n, half);
            w->tap[m] = h * w->tap[m] + link_noise[k] * widened(z + TAPS + m, half);
            error += u.tap[m] * (truth[m] - w->tap[m]);
          }
          for (int m = 0; m < TAPS; m++) w->tap[m] += *step * error * u.tap[m];
          *curve += deviation(w, truth);
        }
    }
  }
  sum_lanes_and_free(curves, (size_t)iterations * nodes, totals);
  free(normal);
}
