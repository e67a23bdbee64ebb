/* Monte Carlo runs side by side in the lanes of GCC's and Clang's vectors, and their draws.
 *
 * The draws are of fadenet's kind, so that both sides do the same work: xoshiro128++, and Box-Muller
 * in single precision by the same polynomials. A vector of draws feeds two vectors of doubles. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __AVX512F__
enum { BYTES = 64 };
#else
enum { BYTES = 32 };
#endif
enum { RUNS = BYTES / 4, HALF = RUNS / 2 };

typedef uint32_t words __attribute__((vector_size(BYTES)));
typedef int32_t integers __attribute__((vector_size(BYTES)));
typedef float floats __attribute__((vector_size(BYTES)));
typedef double doubles __attribute__((vector_size(BYTES)));
typedef uint64_t double_words __attribute__((vector_size(BYTES)));
typedef union { words bits; floats value; float lane[2][HALF]; } draw;
typedef struct { words s[4]; } generator;

static void *cleared(size_t count, size_t size) {
  return memset(aligned_alloc(BYTES, count * size), 0, count * size);
}

static inline doubles widened(const draw *z, int half) {
  doubles wide;
  for (int l = 0; l < HALF; l++) wide[l] = z->lane[half][l];
  return wide;
}

static generator seeded(uint64_t run) {
  generator g;
  for (int l = 0; l < RUNS; l++)
    for (int k = 0; k < 4; k++) {
      uint64_t x = (4 * (run + l) + k + 1) * 0x9E3779B97F4A7C15;
      x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
      g.s[k][l] = (x ^ x >> 27) * 0x94D049BB133111EB >> 32;
    }
  return g;
}

static inline words rotated(words x, int by) { return x << by | x >> (32 - by); }

static inline void fill_bits(generator *g, draw *z, int count) {
  words s0 = g->s[0], s1 = g->s[1], s2 = g->s[2], s3 = g->s[3];
  for (int j = 0; j < count; j++) {
    z[j].bits = rotated(s0 + s3, 7) + s0;
    words t2 = s2 ^ s0, t3 = s3 ^ s1;
    s0 ^= t3, s2 = t2 ^ s1 << 9, s1 ^= t2, s3 = rotated(t3, 11);
  }
  *g = (generator){{s0, s1, s2, s3}};
}

#define HORNER(x, ...) horner(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / 4)
static inline floats horner(floats x, const float *c, int count) {
  floats sum = x * c[count - 1] + c[count - 2];
  for (int k = count - 3; k >= 0; k--) sum = sum * x + c[k];
  return sum;
}

/* Turns bits into sqrt(-2 log(uniform)). */
static inline void make_rayleigh(draw *z, int count) {
  for (int j = 0; j < count; j++) {
    integers odd = (integers)__builtin_convertvector((integers)(z[j].bits >> 1 | 1), floats);
    integers exponent = (odd - 0x3F3504F3) >> 23; /* so that the mantissa is within sqrt(2) of 1 */
    floats x = (floats)(odd - (exponent << 23)) - 1;
    floats square = __builtin_convertvector(31 - exponent, floats) * logf(4) + 0x1p-31f;
    square += x * HORNER(x, -2, .99999994f, -.66668385f, .50002694f, -.39911807f, .331562f,
                         -.2995571f, .28537202f, -.1706215f);
    for (int l = 0; l < RUNS; l++) square[l] = sqrtf(square[l]);
    z[j].value = square;
  }
}

/* Turns 2 * pairs of bits into normal draws. Short loops keep each one's constants in registers. */
static inline void make_normal(draw *z, int pairs) {
  make_rayleigh(z, pairs);
  for (draw *radius = z, *turn = z + pairs; radius < z + pairs; radius++, turn++) {
    floats signed_radius = (floats)(radius->bits ^ turn->bits << 31);
    floats angle = __builtin_convertvector((integers)turn->bits, floats) * (float)(M_PI * 0x1p-32);
    floats square = angle * angle;
    radius->value = signed_radius * angle *
                    HORNER(square, 1, -.16666658f, .00833305f, -.00019809014f, 2.6051018e-06f);
    turn->value = signed_radius *
                  HORNER(square, .99999994f, -.49999905f, .041663572f, -.0013853627f, 2.3152352e-05f);
  }
}

/* TAPS is given to the compiler, so that it unrolls these loops. */
typedef struct { doubles tap[TAPS]; } taps;

static inline doubles inner(const taps *a, const taps *b) {
  doubles sum = a->tap[0] * b->tap[0];
  for (int m = 1; m < TAPS; m++) sum += a->tap[m] * b->tap[m];
  return sum;
}

static inline doubles deviation(const taps *w, const double *truth) {
  taps error;
  for (int m = 0; m < TAPS; m++) error.tap[m] = w->tap[m] - truth[m];
  return inner(&error, &error);
}

static void sum_lanes_and_free(doubles *curves, size_t count, double *totals) {
  for (size_t j = 0; j < count; j++)
    for (int l = 0; l < HALF; l++) totals[j] += curves[j][l];
  free(curves);
}
