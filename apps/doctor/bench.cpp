#include "apps/doctor/bench.hpp"

#include <algorithm>
#include <set>

#include "apps/doctor/self_test.hpp"

namespace adsm::doctor {
namespace {

// The one that the runtime has started.
std::unique_ptr<driver::Driver> openDriver() {
  if (const void* function = os::findInLoaded("libadsm-vgpu.so", "adsmVirtualConfigure"))
    return driver::Driver::openVirtual(os::fileHolding(function), {});
  std::string absence;
  std::unique_ptr<driver::Driver> opened = driver::Driver::openNvidia(absence);
  if (!opened) throw std::runtime_error(absence);
  return opened;
}

double elapsed(const Bench::Work& work) {
  const std::uint64_t start = counters().nanoseconds;
  work();
  return static_cast<double>(counters().nanoseconds - start);
}

}  // namespace

adsmStats counters() {
  adsmStats stats{.size = sizeof stats};
  check(adsmGetStats(&stats));
  return stats;
}

Bench::Bench() {
  int count = 0;
  check(adsmGetDeviceCount(&count));
  driver_ = openDriver();
  isModelled = counters().isModelled != 0;
  if (driver_->isVirtual() && !isModelled)
    throw std::runtime_error("these GPUs are virtual and have no model, so their times describe no machine");
  std::set<int> ordinals;
  for (int device = 0; device < count; ++device) {
    adsmDeviceInfo info{};
    check(adsmGetDeviceInfo(&info, device));
    if (!ordinals.insert(info.ordinal).second) continue;
    Gpu& gpu = gpus.emplace_back();
    ok(cu().DeviceGet(&gpu.handle, info.ordinal));
    ok(cu().DevicePrimaryCtxRetain(&gpu.context, gpu.handle));
    ok(cu().CtxSetCurrent(gpu.context));
    for (CUstream* stream : {&gpu.stream, &gpu.secondStream})
      ok(cu().StreamCreateWithPriority(stream, CU_STREAM_NON_BLOCKING, 0));
    ok(cu().MemAlloc(&gpu.memory, 2 * copyBytes));
  }
  use(0);
  void* memory = nullptr;
  ok(cu().MemHostAlloc(&memory, 2 * copyBytes, CU_MEMHOSTALLOC_PORTABLE));
  pinned = static_cast<std::byte*>(memory);
  for (CUevent* event : {&start_, &end_}) ok(cu().EventCreate(event, CU_EVENT_DEFAULT));
}

const Bench::Gpu& Bench::use(std::size_t gpu) const {
  ok(cu().CtxSetCurrent(gpus[gpu].context));
  return gpus[gpu];
}

void Bench::drain() const {
  for (std::size_t gpu = gpus.size(); gpu-- > 0;) {
    use(gpu);
    ok(cu().CtxSynchronize());
  }
}

// The first attempts also warm a real GPU up.
double Bench::leastOf(const std::function<double()>& measure) const {
  double least = 0;
  for (int attempt = 0; attempt < (isModelled ? 1 : 7); ++attempt) {
    drain();
    const double time = measure();
    least = attempt == 0 ? time : std::min(least, time);
  }
  drain();
  return least;
}

double Bench::onHost(const Work& call, int count) const {
  const double overhead = leastOf([] { return elapsed([] {}); });
  const Work calls = [&] {
    for (int done = 0; done < count; ++done) call();
  };
  return std::max(0.0, leastOf([&] { return elapsed(calls); }) - overhead) / count;
}

double Bench::onGpu(const Work& queue, int count) const {
  return leastOf([&] {
    // Keeps the stream busy until all the work is queued.
    for (int copy = 0; copy < 2; ++copy)
      ok(cu().MemcpyHtoDAsync(gpus[0].memory, pinned, copyBytes, gpus[0].stream));
    ok(cu().EventRecord(start_, gpus[0].stream));
    for (int done = 0; done < count; ++done) queue();
    ok(cu().EventRecord(end_, gpus[0].stream));
    ok(cu().EventSynchronize(end_));
    float milliseconds = 0;
    ok(cu().EventElapsedTime(&milliseconds, start_, end_));
    return 1e6 * milliseconds / count;
  });
}

// The difference leaves out what it takes to start and to stop.
double Bench::onAll(const Work& queueRound) const {
  const auto timeOf = [&](int rounds) {
    return onHost(
        [&] {
          for (int round = 0; round < rounds; ++round) queueRound();
          drain();
        },
        1);
  };
  const int more = isModelled ? 2 : 16;
  return std::max(1.0, timeOf(1 + more) - timeOf(1)) / more;
}

}  // namespace adsm::doctor
