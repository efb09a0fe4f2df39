#include "loops.h"

void mappedGemm(int n, float alpha, float beta, float* c, const float* a, const float* b) {
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) c[i * n + j] *= beta;
    for (int k = 0; k < n; ++k) {
      for (int j = 0; j < n; ++j) c[i * n + j] += alpha * a[i * n + k] * b[k * n + j];
    }
  }
}

void mappedJacobi(int steps, int n, double* a, double* b) {
  for (int step = 0; step < steps; ++step) {
    for (int i = 1; i < n - 1; ++i) {
      for (int j = 1; j < n - 1; ++j)
        b[i * n + j] = 0.2 * (a[i * n + j] + a[i * n + j - 1] + a[i * n + j + 1] + a[(i + 1) * n + j] +
                              a[(i - 1) * n + j]);
    }
    for (int i = 1; i < n - 1; ++i) {
      for (int j = 1; j < n - 1; ++j)
        a[i * n + j] = 0.2 * (b[i * n + j] + b[i * n + j - 1] + b[i * n + j + 1] + b[(i + 1) * n + j] +
                              b[(i - 1) * n + j]);
    }
  }
}

void mappedAtax(int n, const double* a, const double* x, double* between, double* y) {
  for (int j = 0; j < n; ++j) y[j] = 0;
  for (int i = 0; i < n; ++i) {
    between[i] = 0;
    for (int j = 0; j < n; ++j) between[i] += a[i * n + j] * x[j];
    for (int j = 0; j < n; ++j) y[j] += a[i * n + j] * between[i];
  }
}
