/* checks CASE: calls mapped loops in a way that decides at run time whether their kernels may run. */
// NOLINTBEGIN
#define _DEFAULT_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int data[4096], other[4096];

static void shift(int n, int* to, const int* from) {
  for (int i = 0; i < n; ++i) to[i] = from[i] + 1;
}

static void fillWhile(const int* limit, int* to) {
  static struct {
    int n;
  } bound, *self = &bound;
  bound.n = *limit;
  if (to == NULL) to = &bound.n;
  for (int i = 0; i < self->n; ++i) to[i] = 0;
}

static void flat(int rows, int columns, int stride, int first) {
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j) data[first + i * stride + j] += i + 2 * j;
}

static void wrapping(unsigned n, unsigned offset) {
  for (unsigned i = 0; i < n; ++i) data[i] = other[(unsigned char)(i + offset)];
}

static void guarded(int n, const int* rare) {
  for (int i = 0; i < n; ++i)
    if (other[i] < 100) data[i] = rare[i];
}

static void heavy(int n, int* to) {
  for (int i = 0; i < n; ++i) to[i] = i % 1001 * (i % 7);
}

static void tall(int rows, char (*cells)[64]) {
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < 64; ++j) cells[i][j] = (char)(i + j);
}

static void* columnsOf(void* thread) {
  for (int round = 0; round < 20; ++round) flat(64, 16, 64, 16 * (int)(long)thread);
  return NULL;
}

int main(int argc, char** argv) {
  const char* name = argv[argc - 1];
  const int hundred = 100;
  for (int i = 0; i < 4096; ++i) data[i] = other[i] = i + rand() % 2;
#define CASE(wanted) if (strcmp(name, wanted) == 0)
  CASE("apart") shift(1000, data, data + 1000);
  CASE("overlapping") shift(1000, data + 1, data);
  CASE("empty") shift(0, NULL, NULL);
  CASE("bound-apart") fillWhile(&hundred, data);
  CASE("bound-overwritten") fillWhile(&hundred, NULL);
  CASE("rows-apart") flat(30, 40, 50, 7);
  CASE("rows-backwards") flat(30, 40, -50, 2000);
  CASE("rows-overlapping") flat(30, 40, 39, 0);
  CASE("in-range") wrapping(200, 56);
  CASE("wrapping") wrapping(200, 57);
  CASE("null") guarded(50, data + 100), memset(other, 1, sizeof other), guarded(50, NULL);
  CASE("guard-page") {
    const long page = sysconf(_SC_PAGESIZE);
    char* pages = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + page, page, PROT_NONE);
    guarded(1000, (int*)(pages + page) - 100);
  }
  CASE("large") {
    int* many = malloc(sizeof *many << 21);
    heavy(1 << 21, many);
    data[0] = many[1234567];
  }
  CASE("tall") {
    char(*cells)[64] = malloc(600000 * 64L);
    tall(600000, cells);
    data[0] = cells[599999][63] + 3 * cells[524281][0] + 7 * cells[5][5];
  }
  CASE("threads") {
    pthread_t threads[4];
    for (long i = 0; i < 4; ++i) pthread_create(&threads[i], NULL, columnsOf, (void*)i);
    for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
  }
  CASE("fork") {
    int status = 0;
    shift(1000, data, other);
    if (fork() == 0) {
      shift(1000, other, data);
      _exit(other[9]);
    }
    wait(&status);
    data[0] = status;
  }
  unsigned digest = 0;
  for (int i = 0; i < 4096; ++i) digest = digest * 31 + data[i];
  printf("%u\n", digest);
  return 0;
}
// NOLINTEND
