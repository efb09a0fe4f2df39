#include "apps/bench/virtual_gpu/loops.h"

#include <math.h>

void streaming(float* y, const float* x, float a, int n) {
  for (int i = 0; i < n; ++i) y[i] = a * x[i] + y[i];
}

void stencil(float* out, const float* in, int n) {
  for (int y = 1; y < n - 1; ++y) {
    for (int x = 1; x < n - 1; ++x) {
      const int i = y * n + x;
      out[i] = 0.2F * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
    }
  }
}

enum { tile = 16 };

static void multiplyTile(float* c, const float* a, const float* b, int n) {
  float sums[tile][tile] = {{0}};
  for (int start = 0; start < n; start += tile) {
    for (int y = 0; y < tile; ++y) {
      for (int k = start; k < start + tile; ++k) {
        for (int x = 0; x < tile; ++x) sums[y][x] += a[y * n + k] * b[k * n + x];
      }
    }
  }
  for (int y = 0; y < tile; ++y) {
    for (int x = 0; x < tile; ++x) c[y * n + x] = sums[y][x];
  }
}

void matrixProduct(float* c, const float* a, const float* b, int n) {
  for (int row = 0; row < n; row += tile) {
    for (int column = 0; column < n; column += tile)
      multiplyTile(c + row * n + column, a + row * n, b + column, n);
  }
}

void reduction(float* total, const float* in, int n) {
  float sum = 0;
  for (int i = 0; i < n; ++i) sum += in[i];
  *total += sum;
}

void histogram(unsigned* bins, const unsigned char* in, int n) {
  for (int i = 0; i < n; ++i) ++bins[in[i]];
}

void nBody(float* accelerations, const float* bodies, int n) {
  for (int i = 0; i < n; ++i) {
    const float* own = bodies + 4 * i;
    float x = 0, y = 0, z = 0;
    for (int j = 0; j < n; ++j) {
      const float* other = bodies + 4 * j;
      const float dx = other[0] - own[0], dy = other[1] - own[1], dz = other[2] - own[2];
      const float inverse = 1 / sqrtf(dx * dx + dy * dy + dz * dz + 0.01F);
      const float pull = other[3] * inverse * inverse * inverse;
      x += dx * pull;
      y += dy * pull;
      z += dz * pull;
    }
    accelerations[4 * i] = x;
    accelerations[4 * i + 1] = y;
    accelerations[4 * i + 2] = z;
  }
}
