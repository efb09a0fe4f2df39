// Prints the seconds that one step of a kernel takes on resident data: a GPU's, or a model's.
#include <adsm/virtual.h>

#include <algorithm>
#include <string>

#include "apps/examples/example.hpp"
#include "apps/kernels/kernels.hpp"
#include "os/library.hpp"

namespace {

using namespace adsm::kernels;

struct Entry {
  std::string_view name;
  Step (*prepare)(int size);
  int size;  // the default and the largest: no array is over 4 GiB
  int steps = 20;
  bool dependsOnData = false;  // so that its work cannot be skipped
};

// The kernels of AMGE (Cabezas et al., ICS 2015). Four are smaller than they might be, to be modelled
// quickly.
constexpr Entry entries[] = {
    {"vector_add", vectorAddStep, 1 << 30},
    {"saxpy", saxpyStep, 1 << 30},
    {"matrix_product", matrixProductStep, 1 << 13},
    {"matrix_vector", matrixVectorStep, 1 << 15},
    {"transpose", transposeStep, 1 << 15},
    {"stencil2d", stencil2dStep, 1 << 15},
    {"stencil3d", stencil3dStep, 1 << 10},
    {"convolution", convolutionStep, 1 << 15},
    {"reduction", reductionStep, 1 << 30},
    {"fft", fftStep, 1 << 28, 3},
    {"sort", sortStep, 1 << 28, 2},
    {"spmv", spmvStep, 1 << 22, 5, true},
};

void skipWork() {
  // adsm checks its devices' copies before it first splits a launch, and that must be done in earnest.
  vectorAddStep(1 << 23)();
  check(adsmSync());
  if (void* skip = adsm::os::findInLoaded("libadsm-vgpu.so", "adsmVirtualSkipWork"))
    reinterpret_cast<adsmVirtualSkipWorkFunction>(skip)();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  if (name == "--list") {
    for (const Entry& entry : entries) std::printf("%s %d\n", std::string(entry.name).c_str(), entry.size);
    return EXIT_SUCCESS;
  }
  const char* usage =
      "step_time NAME [SIZE [EXECUTE]], or --list for the names and largest sizes\n"
      "With ADSM_MODEL, only a sample of the work is executed, unless EXECUTE is 1.";
  const Entry* entry = std::ranges::find(entries, name, &Entry::name);
  if (entry == std::end(entries) || argc > 4) {
    std::fprintf(stderr, "usage: %s\n", usage);
    return 2;
  }
  Arguments arguments(argc - 1, argv + 1, usage);
  const int size = arguments.number(entry->size, 1, entry->size);
  if (arguments.number(0, 0, 1) == 0 && !entry->dependsOnData) skipWork();
  std::printf("%.6g\n", secondsPerStep(entry->prepare(size), entry->steps));
}
