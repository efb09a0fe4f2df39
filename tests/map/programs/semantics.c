/* Each function is a corner of C. A comment on a loop gives a part of what --report must say of it. */
// clang-format off
// NOLINTBEGIN
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define N 40
#define FOR(i, n) for (int i = 0; i < (n); ++i)

static double a[N * N], b[N * N], grid[N][N];
static int whole[N * N];

static void show(const char* name, double more) {
  double sum = more;
  for (int i = 0; i < N * N; ++i) { /* not mapped: it calls `rand` */
    sum = sum * 0.999 + a[i] + 3 * b[i] + 5 * grid[i / N][i % N] + 7.0 * whole[i];
    a[i] = rand() % 100 / 7.0, b[i] = rand() % 100 / 3.0, whole[i] = rand() % 100 - 50, grid[i / N][i % N] = rand() % 9;
  }
  printf("%s %.17g\n", name, sum);
}

static void integers(int n, unsigned char small, long big) {
  for (int i = -n; i < n; ++i) { /* mapped: */
    signed char narrow = i * 37;
    unsigned wrapped = (unsigned)i * 2654435761u;
    _Bool flag = i & 6;
    whole[i + n] = i / 3 + i % 7 + (i >> 1) + narrow + (wrapped >> 20) + flag + (-1 < 1u) + (small + 200) + (int)(big >> 33);
    a[(i + n) * 2 + 1] = b[n + i / 4 + i % 3] + (float)i / 3 + 'a' + sizeof(long);
  }
}

static void library(int n) {
  for (int i = 0; i < n; ++i) { /* mapped: */
    float x = a[i];
    a[i] = sqrt(x) + sqrtf(b[i]) + fabs(-x) + floor(whole[i] / 3) + abs(whole[i]) + fmin(x, 3) + (isnan(x) ? INFINITY : 0);
    b[i] = b[i] * 1.1 + a[i] * 0.7; /* not fused */
  }
}

static const double third = 1.0 / 3;
static double square(double x) { return x * x + third; }
static int steps(int from) {
  int count = 0;
  for (; from > 1; ++count) from = from % 2 ? 3 * from + 1 : from / 2; /* not mapped: it has a loop that does not start */
  return count;
}
static void calls(int n) {
  for (int i = 0; i < n; ++i) a[i] = square(whole[i]) + steps(i); /* mapped: */
}

static double lastValues(int n, int m) {
  int i = -1, j = -2, seen = -3;
  double last = 0.5;
  for (i = 0; i < n; i += 3) { /* mapped: */
    for (j = i; j < m; ++j) {
      last = a[i * N + j];
      seen = j;
      b[i * N + j] = last + 1;
    }
  }
  return i * 1e6 + j * 1e3 + last + seen;
}

static double lastMatch(int n) {
  int found = -1;
  for (int i = 0; i < n; ++i) if (whole[i] > 40) found = i; /* not mapped: it has iterations that depend on each other through `found` */
  return found;
}

static void keywords(int new, double* class, const double* template, int threadIdx) {
  for (int this = 0; this < new; ++this) { /* mapped: */
    double operator = template[this], _private = operator * 2, HUGE = 3, adsm_min = 4;
    class[this] = _private + threadIdx + HUGE + adsm_min;
  }
}

static void rowsAndIndices(size_t rows, unsigned columns, double* out, const double* in) {
  for (size_t y = 1; y < rows - 1; ++y) { /* y, x on threads */
    const double* row = in + y * columns;
    for (unsigned x = 1; x + 1 < columns; x++) {
      size_t at = y * columns + x;
      *(out + at) = row[x - 1] + in[at - columns] + in[at + columns] + in[y * columns + (columns - 1 - x)];
    }
  }
}

static void boundaries(int n, int m) {
  FOR(i, n) FOR(j, m) /* i, j on threads */
    b[i * m + j] = a[(i + 1) % n * m + (j + m - 1) % m] + (i > 0 && j < m - 1 ? a[(i - 1) * m + j + 1] : 0);
}

static void control(int n) {
  for (int i = 0; i < n; ++i) { /* i on threads */
    if (whole[i] < -30) continue;
    int j, turns = 0;
    for (j = 0; j < n; ++j) if (grid[i][j] == 4) break;
    double x = a[i];
    while (x > 1) x /= 2, ++turns;
    b[i] = j + turns;
  }
}

static void leftAlone(int n, volatile int* port, double** rows) {
  for (int i = 0; i < n; ++i) { if (a[i] > 13) break; b[i] = 1; } /* not mapped: it has a loop with a break */
  for (int i = 0; i < n; ++i) port[i] = i; /* not mapped: it uses the type volatile int */
  for (int i = 0; i < n; ++i) a[abs(whole[i])] += 1; /* not mapped: it has a subscript of `a` that is not affine */
  for (int i = 0; i < n; ++i) rows[0][i] = 2; /* not mapped: it follows a pointer that is stored in an array */
  for (int i = 0; i < n; ++i) b[i] = (long double)a[i] / 3; /* not mapped: it uses the type long double */
  for (int i = 1; i < n; i *= 2) b[i] = 3; /* not mapped: it has a loop whose step is not a constant */
  for (int i = 1; i < n; ++i) a[i] += a[i - 1]; /* not mapped: it has iterations that depend on each other through `a` */
  for (int i = 0; i < n; ++i) { b[i] += 1; i += whole[i] > 0; } /* not mapped: it changes the counter `i` */
  for (int i = 0; i < 3; ++i) b[i] = 4; /* not mapped: it has too few iterations */
  for (int t = 0; t < n; ++t) { /* not mapped: it has a goto or a label */
    for (int i = 0; i < n; ++i) grid[t][i] += 1; /* mapped: */
    if (t == 2) goto done;
  }
done:;
}

static double reductions(int n) {
  long sum = 5;
  unsigned product = 1, bits = 0;
  int most = -100, least = 100, count = 0;
  for (int i = 0; i < n; ++i) { /* a reduction into sum */
    sum = sum + whole[i] - i;
    product *= whole[i] | 1;
    bits ^= whole[i];
    if (whole[i] > most) most = whole[i];
    least = least < whole[i] ? least : whole[i];
    if (a[i] > 5) count++;
  }
  double total = 0;
  for (int i = 0; i < n; ++i) total += a[i]; /* not mapped: it accumulates into `total` in floating point */
  int truncated = 0;
  for (int i = 0; i < n; ++i) truncated += a[i] - 7; /* not mapped: it has iterations that depend */
  return sum + 3.0 * product + 5.0 * bits + 7 * most + 11 * least + 13 * count + total + truncated;
}

struct Body { char tag; float x; struct { double v; } inner; };
struct World { int count; struct Body* bodies; double step; };
static double structs(struct World* world) {
  for (int i = 0; i < world->count; ++i) world->bodies[i].x += world->step * world->bodies[i].inner.v; /* mapped: */
  return world->bodies[7].x + world->bodies[7].tag;
}

static void scratch(int n, double rows[][n]) {
  double line[N];
  for (int i = 0; i < n; ++i) { /* i, j on threads */
    for (int j = 0; j < n; ++j) line[j] = rows[i][n - 1 - j];
    for (int j = 0; j < n; ++j) rows[i][j] += line[j];
  }
  a[0] = line[3];
  for (int i = 0; i < n; ++i) { /* mapped: */
    double local[3];
    FOR(c, 3) local[c] = a[3 * i + c];
    b[i] = local[0] * local[2] - local[1];
  }
  a[1] = 0;
  for (int i = 0; i < n; ++i) { /* mapped: */
    double overlapping[32];
    FOR(r, 3) FOR(c, 10) overlapping[8 * r + c] = a[i + r] + c;
    whole[i] = overlapping[9] + overlapping[1];
  }
}

static void wavefront(int n) {
  for (int i = 1; i < n; ++i) /* wave on the host */
    for (int j = 1; j < n; ++j) grid[i][j] = (grid[i - 1][j] + grid[i][j - 1]) / 2;
}

static void shortestPaths(int n, int (*d)[n]) {
  FOR(k, n) FOR(i, n) FOR(j, n) /* k on the host; i, j on threads */
    if (d[i][k] + d[k][j] < d[i][j]) d[i][j] = (d[i][k] + d[k][j]) / 4;
}

static const int tile = 8;
static void olderStyles(size_t n, struct Body* bodies) {
  size_t i, j, start;
  double* row;
  for (start = 0; start < n; start += tile) /* mapped: */
    for (i = start; i < n && i < start + tile; i++) {
      struct Body* body = &bodies[i];
      row = b + i * n;
      for (j = 0; j < n; j++) row[j] = a[j > 0 ? j - 1 : 0] + body->inner.v;
    }
  a[0] = 0;
  for (i = 0; i < n; i++) { /* mapped: */
    for (j = 0; grid[i][j] != 100 && j < 9; j++) {}
    whole[i] = j;
  }
  a[1] = 0;
  for (int k = 0; k < 300; k++) a[k] = b[(unsigned char)k]; /* not mapped: it has an index that wraps around */
}

static void timeLoops(int batch, int n) {
  FOR(q, batch) FOR(t, 3) { /* t on the host; q, i on threads */
    FOR(i, n) b[q * 2 * n + i] = a[q * 2 * n + i] + a[q * 2 * n + i + 1];
    FOR(i, n) a[q * 2 * n + i] = b[q * 2 * n + i] / 3;
  }
  a[0] = 0;
  FOR(t, batch) FOR(colour, 2) /* t, colour on the host */
    for (int i = 1; i < n - 1; ++i)
      for (int j = 1 + (i + colour) % 2; j < n - 1; j += 2) grid[i][j] = (grid[i - 1][j] + grid[i + 1][j] + grid[i][j - 1] + grid[i][j + 1]) / 4;
}

static void nearest(int points, int centres, int n) {
  FOR(i, points) { /* (i on threads) */
    double best = 1e9;
    FOR(j, centres) {
      double distance = 0;
      FOR(k, n) distance += fabs(a[i * n + k] - b[j * n + k]);
      if (distance < best) best = distance, whole[i] = j;
    }
  }
}

static void statementPositions(int n) {
  if (n > 5) for (int i = 0; i < n; ++i) a[i] = 1; else a[0] = 2; /* mapped: */
  switch (n) {
    case 40:
#pragma GCC unroll 2
      for (register int i = n - 1; i >= 0; --i) b[i] = __LINE__; /* mapped: */
    default: b[0] += 1;
  }
}

int main(void) {
  struct Body bodies[N];
  struct World world = {N, bodies, 0.25};
  double* rows[] = {b};
  for (int i = 0; i < N; ++i) bodies[i] = (struct Body){'t', i, {i * 3}}; /* not mapped: */
  show("start", 0);
  integers(300, 100, 1L << 35), show("integers", 0);
  library(500), show("library", 0);
  calls(100), show("calls", 0);
  show("last values", lastValues(20, 11)), show("no inner iteration", lastValues(5, 0)), show("none", lastValues(0, 9));
  show("last match", lastMatch(200));
  keywords(100, a, b, 7), show("keywords", 0);
  rowsAndIndices(30, 35, a, b), show("rows", 0);
  boundaries(33, 37), show("boundaries", 0);
  control(N), show("control", 0);
  leftAlone(N, whole + 100, rows), show("left alone", 0);
  show("reductions", reductions(N * N));
  show("structs", structs(&world));
  scratch(N, grid), show("scratch", 0);
  wavefront(N), show("wavefront", 0);
  shortestPaths(12, (int(*)[12])whole), show("paths", 0);
  olderStyles(N - 3, bodies), show("older styles", 0);
  timeLoops(3, N), show("time loops", 0);
  nearest(70, 5, 20), show("nearest", 0);
  statementPositions(N), show("positions", 0);
  return 0;
}
// NOLINTEND
