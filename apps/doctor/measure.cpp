#include "apps/doctor/measure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "apps/doctor/bench.hpp"
#include "apps/doctor/self_test.hpp"
#include "libadsm/vgpu/model/profile.hpp"

namespace adsm::doctor {
namespace {

using vgpu::model::nsPerUs;
using vgpu::model::Profile;

constexpr std::size_t bytes = Bench::copyBytes;
constexpr int smallCalls = 32;
// A rate under this share of what was expected shows a shared link.
constexpr double noticeable = 0.9;

constexpr int multiplyAddsPerTurn = 64, otherOperationsPerTurn = 3;

// A loop of multiply-adds in four chains. It stores only if `turns` is negative, which keeps them alive.
std::string arithmeticPtx(std::string_view type) {
  std::string body;
  for (int index = 0; index < multiplyAddsPerTurn; ++index)
    body += fmt::format("fma.rn.{0} %x{1}, %x{1}, %x4, %x4;\n", type, index % 4);
  return fmt::format(R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry spin(.param .u64 out, .param .s32 turns) {{
.reg .{0} %x<5>; .reg .s32 %n, %t; .reg .u64 %a; .reg .pred %p;
ld.param.s32 %n, [turns];
setp.eq.s32 %p, %n, 0;
@%p ret;
mov.u32 %t, %tid.x;
cvt.rn.{0}.s32 %x0, %t; neg.{0} %x1, %x0; add.{0} %x2, %x0, %x0; neg.{0} %x3, %x2;
cvt.rn.{0}.s32 %x4, %n; rcp.rn.{0} %x4, %x4;
and.b32 %t, %t, 0;
again:
{1}add.s32 %t, %t, 1;
setp.lt.s32 %p, %t, %n;
@%p bra again;
setp.ge.s32 %p, %n, 0;
@%p ret;
add.{0} %x0, %x0, %x1; add.{0} %x2, %x2, %x3; add.{0} %x0, %x0, %x2;
ld.param.u64 %a, [out];
st.global.{0} [%a], %x0;
ret;
}})",
                     type, body);
}

class Measurer {
 public:
  std::string run() && {
    profile_.gpus = static_cast<double>(bench_.gpus.size());
    measureKernels();
    measureCopies();
    measureUplinks();
    measurePeers();
    measureMapping();
    measureCalls();
    measureFaults();
    char name[256]{};
    ok(cu_.DeviceGetName(name, sizeof name - 1, first_.handle));
    return fmt::format(
        "# {} x {}, {} by `adsm doctor --measure-profile`.\n"
        "# Not measured, and as in pcie5: threads_to_fill, parallel_calls, wake_us, protect_call_us, "
        "protect_page_ns\n"
        "# and staging_gb_per_s.\n{}",
        bench_.gpus.size(), name, bench_.isModelled ? "MODELLED, and read back" : "measured",
        printProfile(profile_));
  }

 private:
  void ok(CUresult result) const { bench_.ok(result); }
  double callUs(const Bench::Work& call) const { return bench_.onHost(call, smallCalls) / nsPerUs; }
  // Of copies that take this long with their latency.
  double rate(double size, double time) const {
    return size / std::max(1.0, time - profile_.copyLatencyUs * nsPerUs);
  }
  void upload(const Bench::Gpu& gpu, std::size_t size = bytes) const {
    ok(cu_.MemcpyHtoDAsync(gpu.memory, bench_.pinned, size, gpu.stream));
  }
  void download(CUstream stream) const {
    ok(cu_.MemcpyDtoHAsync(bench_.pinned + bytes, first_.memory + bytes, bytes, stream));
  }

  // Gives what launches it, for a number of thread blocks and of turns.
  auto spinner(std::string_view type) const {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    ok(cu_.ModuleLoadDataEx(&module, arithmeticPtx(type).c_str(), 0, nullptr, nullptr));
    ok(cu_.ModuleGetFunction(&function, module, "spin"));
    return [this, function](unsigned blocks, int turns) {
      CUdeviceptr out = first_.memory;
      void* arguments[] = {&out, &turns};
      ok(cu_.LaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, first_.stream, arguments, nullptr));
    };
  }

  void measureKernels() {
    int multiprocessors = 0;
    ok(cu_.DeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, first_.handle));
    profile_.multiprocessors = multiprocessors;
    const auto turnsPerNs = [&](const auto& spin) {
      const unsigned blocks = 4 * multiprocessors;
      const int turns = bench_.isModelled ? 4 : 2048;
      const auto timeOf = [&](int count) { return bench_.onGpu([&] { spin(blocks, count); }, 1); };
      return static_cast<double>(blocks) * threads * turns / std::max(1.0, timeOf(2 * turns) - timeOf(turns));
    };
    const auto spin = spinner("f32");
    profile_.operationsPerNs = turnsPerNs(spin) * (multiplyAddsPerTurn + otherOperationsPerTurn);
    profile_.doubleOperationsPerNs = turnsPerNs(spinner("f64")) * multiplyAddsPerTurn;
    profile_.launchCallUs = callUs([&] { spin(1, 0); });
    profile_.kernelLatencyUs = bench_.onGpu([&] { spin(1, 0); }, smallCalls) / nsPerUs;
  }

  void measureCopies() {
    profile_.copyCallUs = callUs([&] { upload(first_, 4); });
    profile_.copyLatencyUs = bench_.onGpu([&] { upload(first_, 4); }, smallCalls) / nsPerUs;
    const double up = bench_.onGpu([&] { upload(first_); }, 1);
    const double down = bench_.onGpu([&] { download(first_.stream); }, 1);
    profile_.uploadBytesPerNs = rate(bytes, up);
    profile_.downloadBytesPerNs = rate(bytes, down);
    const double both = bench_.onAll([&] {
      upload(first_);
      download(first_.secondStream);
    });
    profile_.copyEngines = both < noticeable * (up + down) ? 2 : 1;

    std::vector<std::byte> pageable(bytes);
    profile_.pageableBytesPerNs = rate(bytes, bench_.onAll([&] {
      ok(cu_.MemcpyHtoDAsync(first_.memory, pageable.data(), bytes, first_.stream));
    }));

    constexpr std::size_t rows = 16384, pitch = 512;
    const CUDA_MEMCPY2D shreds = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                                  .srcHost = bench_.pinned,
                                  .srcPitch = pitch,
                                  .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                  .dstDevice = first_.memory,
                                  .dstPitch = pitch,
                                  .WidthInBytes = 4,
                                  .Height = rows};
    profile_.copyRowNs =
        1 / rate(rows, bench_.onGpu([&] { ok(cu_.Memcpy2DAsync(&shreds, first_.stream)); }, 1));

    const std::size_t large = bench_.isModelled ? bytes : 16 * bytes;  // far more than any cache holds
    CUdeviceptr memory = 0;
    ok(cu_.MemAlloc(&memory, 2 * large));
    profile_.memoryBytesPerNs =
        rate(2.0 * static_cast<double>(large),
             bench_.onGpu([&] { ok(cu_.MemcpyDtoDAsync(memory, memory + large, large, first_.stream)); }, 1));
    ok(cu_.MemFree(memory));
  }

  // The first GPUs share an uplink from where their sum falls behind, for as long as it stays the same.
  void measureUplinks() {
    profile_.gpusPerUplink = 1;
    profile_.uplinkBytesPerNs = std::max(profile_.uploadBytesPerNs, profile_.downloadBytesPerNs);
    for (std::size_t count = 2; count <= bench_.gpus.size(); ++count) {
      const double sum = static_cast<double>(count * bytes) / bench_.onAll([&] {
        for (std::size_t gpu = 0; gpu < count; ++gpu) upload(bench_.use(gpu));
      });
      if (profile_.gpusPerUplink > 1 && noticeable * sum > profile_.uplinkBytesPerNs) return;
      if (sum >= noticeable * static_cast<double>(count) * profile_.uploadBytesPerNs) continue;
      profile_.gpusPerUplink = static_cast<double>(count);
      profile_.uplinkBytesPerNs = sum;
    }
  }

  // As the runtime does it: mapped memory, which the peers have been granted.
  CUdeviceptr mapForAll(const Bench::Gpu& owner) const {
    const CUmemAllocationProp where = memoryOn(owner);
    CUdeviceptr address = 0;
    CUmemGenericAllocationHandle handle = 0;
    ok(cu_.MemAddressReserve(&address, 2 * bytes, 0, 0, 0));
    ok(cu_.MemCreate(&handle, 2 * bytes, &where, 0));
    ok(cu_.MemMap(address, 2 * bytes, 0, handle, 0));
    for (const Bench::Gpu& gpu : bench_.gpus) grant(address, 2 * bytes, gpu);
    return address;
  }

  static CUmemAllocationProp memoryOn(const Bench::Gpu& gpu) {
    return {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu.handle}};
  }

  void grant(CUdeviceptr address, std::size_t size, const Bench::Gpu& gpu) const {
    const CUmemAccessDesc access = {memoryOn(gpu).location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    ok(cu_.MemSetAccess(address, size, &access, 1));
  }

  void measurePeers() {
    const std::vector<Bench::Gpu>& gpus = bench_.gpus;
    profile_.gpusPerBoard = profile_.gpus;
    profile_.peerBytesPerNs = profile_.boardBytesPerNs = profile_.uploadBytesPerNs;
    int allArePeers = gpus.size() > 1 ? 1 : 0;
    for (std::size_t to = 1; to < gpus.size(); ++to) {
      for (std::size_t from = 0; from < to && allArePeers != 0; ++from)
        ok(cu_.DeviceCanAccessPeer(&allArePeers, gpus[to].handle, gpus[from].handle));
    }
    profile_.peerAccess = allArePeers;
    if (allArePeers == 0) return;

    std::vector<CUdeviceptr> memory(gpus.size());
    std::ranges::transform(gpus, memory.begin(), [&](const Bench::Gpu& gpu) { return mapForAll(gpu); });
    // Each of the first `count` GPUs sends to one of the next `count`.
    const auto roundOf = [&](std::size_t count) {
      return bench_.onAll([&] {
        for (std::size_t from = 0; from < count; ++from) {
          const Bench::Gpu& to = bench_.use(from + count);
          ok(cu_.MemcpyPeerAsync(memory[from + count], to.context, memory[from] + bytes, gpus[from].context,
                                 bytes, to.stream));
        }
      });
    };
    const double alone = roundOf(1);
    profile_.peerBytesPerNs = rate(bytes, alone);
    for (std::size_t count = 2; 2 * count <= gpus.size(); count *= 2) {
      const double time = roundOf(count);
      if (noticeable * time <= alone) continue;
      profile_.gpusPerBoard = static_cast<double>(count);
      profile_.boardBytesPerNs = static_cast<double>(count * bytes) / time;
      return;
    }
  }

  // Each of these calls changes what the next one finds, so they are timed in turn.
  void measureMapping() {
    const CUmemAllocationProp where = memoryOn(first_);
    std::size_t chunk = 0;
    ok(cu_.MemGetAllocationGranularity(&chunk, &where, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CUdeviceptr address = 0;
    ok(cu_.MemAddressReserve(&address, smallCalls * chunk, 0, 0, 0));
    std::vector<CUmemGenericAllocationHandle> handles(smallCalls);
    const auto each = [&](const auto& call) {
      const std::uint64_t start = counters().nanoseconds;
      for (std::size_t index = 0; index < handles.size(); ++index)
        call(address + index * chunk, handles[index]);
      return static_cast<double>(counters().nanoseconds - start) / smallCalls / nsPerUs;
    };
    profile_.createUs =
        each([&](CUdeviceptr, auto& handle) { ok(cu_.MemCreate(&handle, chunk, &where, 0)); });
    profile_.mapUs = each([&](CUdeviceptr at, auto handle) { ok(cu_.MemMap(at, chunk, 0, handle, 0)); });
    profile_.setAccessUs = each([&](CUdeviceptr at, auto) { grant(at, chunk, first_); });
    profile_.unmapUs = each([&](CUdeviceptr at, auto) { ok(cu_.MemUnmap(at, chunk)); });

    std::vector<std::byte> pages(bytes);
    profile_.pinBytesPerNs =
        bytes / std::max(1.0, bench_.onHost(
                                  [&] {
                                    ok(cu_.MemHostRegister(pages.data(), bytes, CU_MEMHOSTREGISTER_PORTABLE));
                                    ok(cu_.MemHostUnregister(pages.data()));
                                  },
                                  1));
  }

  void measureCalls() {
    CUevent event = nullptr;
    ok(cu_.EventCreate(&event, CU_EVENT_DISABLE_TIMING));
    profile_.eventCallUs = callUs([&] { ok(cu_.EventRecord(event, first_.stream)); });
    profile_.queryCallUs = callUs([&] { ok(cu_.EventQuery(event)); });
    profile_.otherCallUs = callUs([&] { bench_.use(0); });
    // With several devices, the runtime also makes the first one current.
    profile_.runtimeCallUs =
        callUs([] { counters(); }) - (counters().deviceCount > 1 ? profile_.otherCallUs : 0);
  }

  // A write to what was just read from a device is one fault, and moves nothing.
  void measureFaults() {
    constexpr std::size_t size = 64 << 10;
    std::array<void*, 2> arrays{};
    for (void*& array : arrays) check(adsmAlloc(&array, size));
    std::vector<double> times;
    for (int attempt = 0; attempt < smallCalls; ++attempt) {
      for (void* array : arrays) {
        void* onDevice = nullptr;
        check(adsmDeviceAccessBegin(&onDevice, array, size, adsmAccessWrite, nullptr));
        check(adsmDeviceAccessEnd(array));
      }
      // After this write, the runtime knows that the device is done with both.
      *static_cast<volatile int*>(arrays[1]) = 0;
      auto* const word = static_cast<volatile int*>(arrays[0]);
      const int old = *word;
      const adsmStats before = counters();
      *word = old + 1;
      const adsmStats after = counters();
      if (after.writeFaults == before.writeFaults + 1)
        times.push_back(static_cast<double>(after.faultNanoseconds - before.faultNanoseconds));
    }
    if (times.empty())
      throw std::runtime_error("no write to shared memory has faulted, so a fault cannot be timed");
    std::ranges::sort(times);
    profile_.faultUs = times[times.size() / 2] / nsPerUs - profile_.protectCallUs;
  }

  static constexpr unsigned threads = 256;

  const Bench bench_;
  const driver::Driver& cu_ = bench_.cu();
  const Bench::Gpu& first_ = bench_.gpus.front();
  Profile profile_ = vgpu::model::loadProfile("pcie5");
};

}  // namespace

std::string measureProfile() {
  return Measurer().run();
}

}  // namespace adsm::doctor
