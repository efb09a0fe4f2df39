// The library's C boundary: exceptions become result codes here, and nowhere else.
#include <adsm/virtual.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <new>
#include <string_view>
#include <thread>
#include <utility>

#include "libadsm/vgpu/device/calls.hpp"
#include "libadsm/vgpu/device/machine.hpp"
#include "libadsm/vgpu/device/observer.hpp"
#include "libadsm/vgpu/model/host_clock.hpp"

namespace adsm::vgpu::device {
namespace {

struct Texts {
  std::array<char, 4096> latest{}, reported{};
};

// On the heap, because a library that is loaded late gets little thread-local storage. They come back after
// their destructor, so that calls work while a thread or the process ends.
Texts* textsOfThisThread() {
  thread_local Texts* texts = nullptr;
  struct Owner {
    ~Owner() { delete std::exchange(texts, nullptr); }
  };
  thread_local const Owner owner;
  if (texts == nullptr) texts = new (std::nothrow) Texts;
  return texts;
}

thread_local bool insideCall = false;

CUresult fail(CUresult code, std::string_view text) {
  if (Texts* texts = textsOfThisThread())
    texts->latest[text.copy(texts->latest.data(), texts->latest.size() - 1)] = '\0';
  return code;
}

CUresult reportException() {
  try {
    throw;
  } catch (const Failure& failure) {
    return fail(failure.code(), failure.what());
  } catch (const std::bad_alloc&) {
    return fail(CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception& error) {
    return fail(CUDA_ERROR_UNKNOWN, error.what());
  }
}

std::atomic<adsmVirtualCalls*> theMeter = nullptr;

class Metered {
 public:
  Metered() {
    if (meter_ == nullptr) return;
    start_ = std::chrono::steady_clock::now();
    const std::uint64_t inside = ++std::atomic_ref(meter_->inside);
    const std::atomic_ref most(meter_->mostInside);
    for (std::uint64_t seen = most; seen < inside && !most.compare_exchange_weak(seen, inside);) {
    }
    std::this_thread::sleep_for(std::chrono::nanoseconds(meter_->sleepNanoseconds));
  }
  ~Metered() {
    if (meter_ == nullptr) return;
    ++std::atomic_ref(meter_->calls);
    --std::atomic_ref(meter_->inside);
    std::atomic_ref(meter_->nanoseconds) +=
        std::chrono::nanoseconds(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  adsmVirtualCalls* meter_ = theMeter;
  std::chrono::steady_clock::time_point start_;
};

template <auto>
struct Call {};
template <auto body, auto... others>
constexpr bool isAmong = (std::is_same_v<Call<body>, Call<others>> || ...);

// What a call costs whatever its arguments. The bodies charge the rest.
template <auto body>
constexpr double model::Profile::* costOf() {
  using namespace calls;
  using model::Profile;
  if (isAmong<body, LaunchKernel, LaunchCooperativeKernel>) return &Profile::launchCallUs;
  if (isAmong<body, MemcpyHtoDAsync, MemcpyDtoHAsync, MemcpyDtoDAsync, MemcpyPeerAsync, Memcpy2DAsync,
              Memcpy3DAsync, Memcpy3DPeerAsync, MemcpyBatchAsync, MemsetD8Async, MemsetD2D8Async>)
    return &Profile::copyCallUs;
  if (isAmong<body, EventRecord, StreamWaitEvent, EventCreate, StreamCreateWithPriority>)
    return &Profile::eventCallUs;
  if (isAmong<body, EventQuery, StreamQuery, EventSynchronize, StreamSynchronize, CtxSynchronize,
              EventElapsedTime>)
    return &Profile::queryCallUs;
  if (isAmong<body, MemCreate, Array3DCreate>) return &Profile::createUs;
  return isAmong<body, MemMap> ? &Profile::mapUs : &Profile::otherCallUs;
}

template <auto body, typename... Arguments>
CUresult guarded(Arguments... arguments) noexcept {
  // A real driver would deadlock on its own locks.
  if (insideCall) return fail(CUDA_ERROR_NOT_PERMITTED, "the driver is re-entered from a fault or a signal");
  const Metered metered;
  insideCall = true;
  const model::host_clock::Emulating emulating;
  charge(costOf<body>());
  CUresult result = CUDA_SUCCESS;
  try {
    result = body(arguments...);
    if (result != CUDA_SUCCESS) fail(result, "");
  } catch (...) {
    result = reportException();
  }
  insideCall = false;
  return result;
}

std::atomic<adsmVirtualInjector> injector = nullptr;

const char* nameOf(const void* entryPoint);

template <auto body, typename... Arguments>
CUresult injectable(Arguments... arguments) noexcept {
  if (const adsmVirtualInjector ask = injector.load()) {
    const int result = ask(nameOf(reinterpret_cast<const void*>(injectable<body, Arguments...>)));
    if (result != 0) return fail(static_cast<CUresult>(result), "the failure was injected");
  }
  return guarded<body>(arguments...);
}

struct EntryPoint {
  std::string_view name;
  int version;
  void* (*address)();
};

constexpr EntryPoint entryPoints[] = {
#define ADSM_ENTRY_POINT(name, version) \
  {"cu" #name, version,                 \
   [] { return reinterpret_cast<void*>(PFN_cu##name##_v##version{injectable<calls::name>}); }},
#include "libadsm/driver/entry_points.def"
#undef ADSM_ENTRY_POINT
};

const char* nameOf(const void* entryPoint) {
  const auto isIt = [&](const EntryPoint& entry) { return entry.address() == entryPoint; };
  return std::ranges::find_if(entryPoints, isIt)
      ->name.data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

CUresult getProcAddress(const char* name, void** function, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult* status) {
  int ownVersion = 0;
  calls::DriverGetVersion(&ownVersion);
  output(function) = nullptr;
  require(version <= ownVersion, "that version is newer than the driver");
  require(flags == CU_GET_PROC_ADDRESS_DEFAULT || flags == CU_GET_PROC_ADDRESS_LEGACY_STREAM,
          "virtual GPUs have only the calls whose default stream is the legacy one");
  const auto* found = std::ranges::find(entryPoints, std::string_view(&input(name)), &EntryPoint::name);
  const bool known = found != std::end(entryPoints);
  if (known && version >= found->version) *function = found->address();
  if (status != nullptr) {
    *status = *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS
              : known              ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                                   : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}

}  // namespace
}  // namespace adsm::vgpu::device

using namespace adsm::vgpu::device;

#define ADSM_EXPORT extern "C" __attribute__((visibility("default")))

ADSM_EXPORT CUresult cuInit(unsigned flags) {
  return guarded<calls::Init>(flags);
}

ADSM_EXPORT CUresult cuDriverGetVersion(int* version) {
  return guarded<calls::DriverGetVersion>(version);
}

ADSM_EXPORT CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                                         CUdriverProcAddressQueryResult* status) {
  return guarded<getProcAddress>(name, function, version, flags, status);
}

ADSM_EXPORT void adsmVirtualConfigure(const adsmVirtualMachine* machine) {
  configure(*machine);
}

ADSM_EXPORT const adsmVirtualClock* adsmVirtualModel(const char* profile) {
  try {
    startModel(profile);
    return &adsm::vgpu::model::host_clock::interface();
  } catch (...) {
    reportException();
    return nullptr;
  }
}

ADSM_EXPORT void adsmVirtualSkipWork() {
  skipsWork = adsm::vgpu::model::theProfile != nullptr;
}

ADSM_EXPORT std::uint64_t adsmVirtualRemoteBytes() {
  return remoteBytes();
}

ADSM_EXPORT const char* adsmVirtualLastFailure() {
  Texts* texts = textsOfThisThread();
  if (texts == nullptr) return "";
  texts->reported = texts->latest;
  return texts->reported.data();
}

ADSM_EXPORT void adsmVirtualMeter(adsmVirtualCalls* meter) {
  theMeter = meter;
}

ADSM_EXPORT void adsmVirtualRecord(adsmVirtualRecorder recorder, void* user) {
  setRecorder(recorder, user);
}

ADSM_EXPORT void adsmVirtualInject(adsmVirtualInjector ask) {
  injector = ask;
}
