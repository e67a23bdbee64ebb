#include "matrix.h"

void multiply(const Matrix *a, const Matrix *b, Matrix *product)
{
    for (int i = 0; i < a->rows; i++)
        for (int j = 0; j < b->columns; j++) {
            real sum = 0;
            for (int k = 0; k < a->columns; k++)
                sum += a->data[i * a->columns + k] * b->data[k * b->columns + j];
            product->data[i * b->columns + j] = sum;
        }
}

void transpose(const Matrix *a, Matrix *transposed)
{
    for (int i = 0; i < a->rows; i++)
        for (int j = 0; j < a->columns; j++)
            transposed->data[j * a->rows + i] = a->data[i * a->columns + j];
}

void add_scaled(Matrix *sum, real factor, const Matrix *a)
{
    for (int k = 0; k < a->rows * a->columns; k++) sum->data[k] += factor * a->data[k];
}

/* Gauss and Jordan's elimination. A covariance needs no pivoting. */
void invert(const Matrix *a, Matrix *inverse)
{
    const int n = a->rows;
    real *x = inverse->data;
    for (int k = 0; k < n * n; k++) x[k] = a->data[k];
    for (int j = 0; j < n; j++) {
        const real reciprocal = 1 / x[j * n + j];
        x[j * n + j] = 1;
        for (int k = 0; k < n; k++) x[j * n + k] *= reciprocal;
        for (int i = 0; i < n; i++) {
            if (i == j) continue;
            const real factor = x[i * n + j];
            x[i * n + j] = 0;
            for (int k = 0; k < n; k++) x[i * n + k] -= factor * x[j * n + k];
        }
    }
}
