// Runs one kernel, or all, and prints a line for each with its verdict and a digest of its result. Equal
// digests from two configurations mean equal bits.
#include <cstring>
#include <string>

#include "apps/examples/example.hpp"
#include "apps/kernels/kernels.hpp"

namespace {

using namespace adsm::kernels;

struct Entry {
  const char* name;
  Outcome (*run)(Problem);
  int size, largestSize;  // by default no grid divides evenly; the largest keeps every index within an int
};

constexpr int largestCount = 1 << 29, largestEdge = 46'000;

constexpr Entry entries[] = {
    {"vector_add", vectorAdd, 300'007, 2 * largestCount},
    {"saxpy", saxpy, 300'007, 2 * largestCount},
    {"matrix_product", matrixProduct, 150, largestEdge},
    {"matrix_vector", matrixVector, 531, largestEdge},
    {"transpose", transpose, 403, largestEdge},
    {"nbody", nbody, 601, largestCount / 2},
    {"stencil2d", stencil2d, 301, largestEdge},
    {"stencil3d", stencil3d, 45, 1280},
    {"convolution", convolution, 203, largestEdge},
    {"fft", fft, 1 << 13, largestCount},
    {"sort", sort, 1 << 13, largestCount},
    {"reduction", reduction, 100'003, 2 * largestCount},
    {"histogram", histogram, 100'003, 2 * largestCount},
    {"spmv", spmv, 20'011, largestCount / 4},
    {"bfs", breadthFirstSearch, 20'011, largestCount / 4},
};

}  // namespace

int main(int argc, char** argv) {
  std::string usage = "kernels NAME [SIZE [STEPS]]\nNAME is all";
  for (const Entry& entry : entries) usage += std::string(", ") + entry.name;

  int run = 0, failed = 0;
  for (const Entry& entry : entries) {
    if (argc < 2 || argc > 4 || (std::strcmp(argv[1], "all") != 0 && std::strcmp(argv[1], entry.name) != 0))
      continue;
    Arguments arguments(argc - 1, argv + 1, usage.c_str());
    const int size = arguments.number(entry.size, 1, entry.largestSize);
    const Outcome outcome = entry.run({size, arguments.number(3, 1, 10'000)});
    std::printf("%-14s  digest %016" PRIx64 "  %zu of %zu values differ from the CPU\n", entry.name,
                outcome.digest, outcome.wrong, outcome.values);
    std::fflush(stdout);
    ++run;
    failed += outcome.wrong != 0;
  }
  if (run != 0) return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
  std::fprintf(stderr, "usage: %s\n", usage.c_str());
  return 2;
}
