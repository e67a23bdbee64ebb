/* Loops over matrices of any size, as embedded libraries have them. */
#include "settings.h"

typedef struct {
    int rows, columns;
    real *data;
} Matrix;

void multiply(const Matrix *a, const Matrix *b, Matrix *product);
void transpose(const Matrix *a, Matrix *transposed);
void add_scaled(Matrix *sum, real factor, const Matrix *a);
void invert(const Matrix *a, Matrix *inverse);
