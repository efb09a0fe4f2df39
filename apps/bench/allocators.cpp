// adsm's two allocators beside glibc's, and jemalloc and mimalloc where they are installed.
#include <adsm/adsm.h>
#include <benchmark/benchmark.h>
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

namespace {

struct Allocator {
  std::string name;
  void* (*allocate)(std::size_t);
  void (*release)(void*);
};

// Replaces a random one of `live` objects with a new one, and writes to that.
void churn(benchmark::State& state, const Allocator& allocator, std::size_t live, int sizeBits) {
  struct Step {
    std::uint32_t slot, bytes;
  };
  std::mt19937 random(state.thread_index());
  std::vector<Step> steps(1 << 16);
  for (Step& step : steps) {
    // As many from 16 to 32 bytes as from 32 to 64, and so on.
    const std::uint32_t least = sizeBits == 0 ? 0 : 16U << random() % sizeBits;
    step = {static_cast<std::uint32_t>(random() % live),
            least == 0 ? 32 : least + static_cast<std::uint32_t>(random() % least)};
  }
  std::vector<void*> objects(live);
  const auto pass = [&] {
    for (const Step step : steps) {
      allocator.release(objects[step.slot]);
      *static_cast<char*>(objects[step.slot] = allocator.allocate(step.bytes)) = 1;
    }
  };
  pass();  // the first touch of new pages is not what is measured
  while (state.KeepRunningBatch(static_cast<benchmark::IterationCount>(steps.size()))) pass();
  for (void* object : objects) allocator.release(object);
}

// Allocates many, and then frees them all, so that the threads' caches do not suffice.
void burst(benchmark::State& state, const Allocator& allocator) {
  std::vector<void*> objects(1 << 15);
  while (state.KeepRunningBatch(static_cast<benchmark::IterationCount>(objects.size()))) {
    for (void*& object : objects) *static_cast<char*>(object = allocator.allocate(64)) = 1;
    for (void* object : objects) allocator.release(object);
  }
}

std::vector<Allocator> findAllocators() {
  // The result of adsmFree is of no interest here, and a wrapper would cost it a call that the others are
  // spared.
  std::vector<Allocator> found{
      {"adsmMalloc", adsmMalloc, reinterpret_cast<void (*)(void*)>(dlsym(RTLD_DEFAULT, "adsmFree"))}};
  for (const auto& [name, file] :
       {std::pair{"adsm-malloc", ADSM_MALLOC_LIBRARY}, std::pair{"glibc", "libc.so.6"},
        std::pair{"jemalloc", "libjemalloc.so.2"}, std::pair{"mimalloc", "libmimalloc.so.2"}}) {
    if (void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
      found.push_back({name, reinterpret_cast<void* (*)(std::size_t)>(dlsym(library, "malloc")),
                       reinterpret_cast<void (*)(void*)>(dlsym(library, "free"))});
    } else {
      std::fprintf(stderr, "without %s: %s\n", name, dlerror());
    }
  }
  return found;
}

}  // namespace

int main(int count, char** arguments) {
  benchmark::Initialize(&count, arguments);
  if (benchmark::ReportUnrecognizedArguments(count, arguments)) return 2;
  const std::vector<Allocator> allocators = findAllocators();
  const auto add = [&](const std::string& pattern, auto function, auto... parameters) {
    for (const Allocator& allocator : allocators) {
      benchmark::RegisterBenchmark((pattern + "/" + allocator.name).c_str(), function, allocator,
                                   parameters...)
          ->ThreadRange(1, 2);
    }
  };
  add("32B", churn, 1000, 0);
  add("16B-16KiB", churn, 4000, 10);
  add("burst-64B", burst);
  add("16B-256KiB", churn, 1000, 14);
  benchmark::RunSpecifiedBenchmarks();
}
