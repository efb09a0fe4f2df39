/* dense CASE SIZE STEPS: sweeps and products on the heap. */
// NOLINTBEGIN
#ifdef __clang__
#pragma clang diagnostic ignored "-Wunknown-pragmas"
#endif
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void sweep(int n, double* to, const double* from) {
  for (int i = 1; i < n - 1; ++i)
    for (int j = 1; j < n - 1; ++j)
      to[i * n + j] =
          0.25 * (from[(i - 1) * n + j] + from[(i + 1) * n + j] + from[i * n + j - 1] + from[i * n + j + 1]);
}

static void sweeps(int steps, int n, double a[n][n], double b[n][n]) {
#pragma scop
  for (int t = 0; t < steps; ++t) {
    for (int i = 1; i < n - 1; ++i)
      for (int j = 1; j < n - 1; ++j)
        b[i][j] = 0.25 * (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]);
    for (int i = 1; i < n - 1; ++i)
      for (int j = 1; j < n - 1; ++j)
        a[i][j] = 0.25 * (b[i - 1][j] + b[i + 1][j] + b[i][j - 1] + b[i][j + 1]);
  }
#pragma endscop
}

static void lowerProduct(int n, int depth, double* c, const double* a, const double* b) {
  for (int i = 0; i < n; ++i)
    for (int j = 0; j <= i; ++j) {
      double sum = 0;
      for (int k = 0; k < depth; ++k) sum += a[i * depth + k] * b[k * n + j];
      c[i * n + j] += sum;
    }
}

static double dot(int count, const double* a, const double* b) {
  double sum = 1;
  for (int i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const int n = atoi(argv[2]), steps = atoi(argv[3]);
  double *a = malloc(sizeof *a * n * n), *b = malloc(sizeof *b * n * n), *c = malloc(sizeof *c * n * n);
  for (int i = 0; i < n * n; ++i) a[i] = rand() % 16, b[i] = rand() % 16, c[i] = rand() % 16;
  if (strcmp(argv[1], "sweeps") == 0) sweeps(steps, n, (double(*)[n])a, (double(*)[n])b);
  for (int t = 0; strcmp(argv[1], "swaps") == 0 && t < 2 * steps; ++t) {
    double* const next = b;
    sweep(n, next, a);
    b = a, a = next;
  }
  if (strcmp(argv[1], "product") == 0) lowerProduct(n, steps, c, a, b);
  if (strcmp(argv[1], "dot") == 0) c[0] = dot(n * n, a, b);
  double digest = 0;
  for (int i = 0; i < n * n; ++i) digest = digest * 0.9999 + a[i] + 3 * b[i] + 5 * c[i];
  printf("%.17g %.17g\n", digest, c[0]);
  return 0;
}
// NOLINTEND
