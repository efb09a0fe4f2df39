#include "libadsm/runtime/foreign.hpp"

#include <fmt/format.h>

#include <array>
#include <atomic>

#include "libadsm/runtime/module.hpp"
#include "os/imports.hpp"
#include "os/library.hpp"

namespace adsm::runtime {
namespace {

// These carry a CUDA runtime of their own, and launch through the driver.
constexpr std::array closedLibraries{"libcublas", "libcufft",   "libcusparse", "libcusolver", "libcurand",
                                     "libcudnn",  "libnccl",    "libnpp",      "libnvjpeg",   "libcutensor",
                                     "libcufile", "libnvinfer", "libcudss"};

constexpr std::array driverLaunches{
    "cuLaunchKernel",      "cuLaunchKernelEx",      "cuLaunchCooperativeKernel",
    "cuLaunchKernel_ptsz", "cuLaunchKernelEx_ptsz", "cuLaunchCooperativeKernel_ptsz"};

bool isClosedLibrary(const std::string& name) {
  return std::any_of(closedLibraries.begin(), closedLibraries.end(),
                     [&](const char* prefix) { return name.starts_with(prefix); });
}

// The range, once it is known to lie in one allocation of the arena; nothing if it is outside the arena.
std::optional<Range> sharedRange(const Session& session, const void* pointer, std::size_t bytes) {
  if (!session->coherence.arena().range().contains(addressOf(pointer))) return std::nullopt;
  session->heap.promote(addressOf(pointer));
  const std::optional<Range> allocation = session->heap.find(addressOf(pointer));
  if (!allocation || bytes > allocation->end - addressOf(pointer)) {
    throw Error(adsmErrorInvalidValue,
                fmt::format("the {} bytes at {} are not inside one allocation", bytes, pointer));
  }
  return Range::at(pointer, bytes);
}

void* onFirstDevice(const Session& session, const void* pointer) {
  return pointerTo(static_cast<CUdeviceptr>(session->coherence.engine().onDevice(0, addressOf(pointer))));
}

void letGo(const Session& session, Range range) {
  std::list<Range>& held = session->coherence.held();
  held.erase(std::find(held.begin(), held.end(), range));
}

}  // namespace

std::optional<std::string> foreignLauncher() {
  // The search is slow, and this is asked at every call that queues or waits.
  static std::atomic<unsigned long long> foundNoneAt = 0;
  const unsigned long long loads = os::librariesLoadedSoFar();
  if (loads == foundNoneAt) return std::nullopt;

  const std::vector<std::string> libraries = os::loadedLibraries();
  const auto closed = std::find_if(libraries.begin(), libraries.end(), isClosedLibrary);
  if (closed != libraries.end()) return *closed;

  const auto* imported = std::find_if(driverLaunches.begin(), driverLaunches.end(), os::isImported);
  if (imported != driverLaunches.end()) return fmt::format("code that calls {}", *imported);
  foundNoneAt = loads;
  return std::nullopt;
}

bool noticeForeignWork(Context& context) {
  context.mayHaveForeignWork = context.mayHaveForeignWork || hasClosedLibrary();
  return context.mayHaveForeignWork;
}

std::string foreignCodeAdvice(const Context& context) {
  const std::optional<std::string> launcher = foreignLauncher();
  if (!launcher && !context.hasForeignCode) return {};
  return fmt::format(
      ". This process has {}, which cannot follow a pointer to shared (managed) memory: give it cudaMalloc "
      "memory, "
      "or the address from adsmDeviceAccessBegin{}",
      launcher.value_or("a kernel with no PTX"),
      context.deviceKindBytes == 0
          ? ""
          : ". What cudaMalloc gave before that code was loaded is shared memory too: load it first");
}

bool noticeForeignCode(Context& context) {
  context.hasForeignCode = noticeForeignWork(context) || context.hasForeignCode || anyKernelLacksPtx(context);
  return context.hasForeignCode;
}

void* beginDeviceAccess(const void* pointer, std::size_t bytes, adsmAccess_t access, CUstream handle) {
  Session session;
  Stream& stream = enterStream(session, handle);
  transfer::Queue& queue = stream.queue(session.machine()[0]);
  const std::optional<Range> range = sharedRange(session, pointer, bytes);
  memory::Claim claim;
  transfer::FenceSet after = stream.predecessors(true);
  if (range) {
    claim = {0, RangeSet(*range), (access & adsmAccessWrite) != 0 ? RangeSet(*range) : RangeSet()};
    after.add(session->coherence.prepare({&claim, 1}, {}).front());
  }
  queue.begin(after);
  // Until the scope ends, this stands for the foreign work, so that the range is neither freed nor refilled
  // under it.
  session->coherence.commit(claim, queue.end());
  session->coherence.held().push_back(claim.touched.hull());
  session->scopes.emplace(pointer, Scope{claim, &stream});
  return range ? onFirstDevice(session, pointer) : const_cast<void*>(pointer);
}

void endDeviceAccess(const void* pointer) {
  const Session session;
  const auto found = session->scopes.find(pointer);
  if (found == session->scopes.end()) {
    throw Error(adsmErrorInvalidValue, fmt::format("no device access began at {}", pointer));
  }
  const Scope scope = session->scopes.extract(found).mapped();
  letGo(session, scope.claim.touched.hull());
  transfer::Queue& queue = scope.stream->queue(session.machine()[0]);
  queue.begin({}, true);
  const transfer::Fence done = queue.end();
  session->coherence.commit(scope.claim, done);
  scope.stream->append(done, true);
}

void enqueueForeign(CUstream handle, const std::function<void(CUstream)>& enqueue) {
  Session session;
  Stream& stream = enterStream(session, handle);
  transfer::Queue& queue = stream.queue(session.machine()[0]);
  CUstream real = queue.begin(stream.predecessors(true));
  session.lock().unlock();
  enqueue(real);
  session.lock().lock();
  stream.append(queue.end(), true);
}

void* bindTexture(const void* pointer, std::size_t bytes) {
  const Session session;
  const std::optional<Range> range = sharedRange(session, pointer, bytes);
  if (!range) return const_cast<void*>(pointer);
  // The driver wants the addresses mapped when the texture is made.
  const memory::Claim claim{0, RangeSet(*range), {}};
  session->coherence.prepare({&claim, 1}, claim.touched);
  session->coherence.held().push_back(*range);
  session->textures.push_back(*range);
  ++session->textureEpoch;
  return onFirstDevice(session, pointer);
}

void unbindTexture(const void* pointer, std::size_t bytes) {
  const Session session(Session::Needs::memory);
  const auto found = std::find(session->textures.begin(), session->textures.end(), Range::at(pointer, bytes));
  if (found == session->textures.end()) return;
  letGo(session, *found);
  session->textures.erase(found);
  ++session->textureEpoch;
}

}  // namespace adsm::runtime
