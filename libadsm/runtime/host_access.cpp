#include "libadsm/runtime/host_access.hpp"

#include <fmt/format.h>

#include <cerrno>

#include "libadsm/memory/faults.hpp"
#include "libadsm/runtime/context.hpp"
#include "libadsm/trace/cause.hpp"
#include "os/futex.hpp"
#include "os/interpose/interpose.hpp"
#include "os/process.hpp"

namespace adsm::runtime {
namespace {

using memory::Access;
using memory::Holders;
using memory::Protection;
using memory::Region;

// The live region that holds all of the range.
Region* regionOf(const Session& session, Range range) {
  Region* region = session->coherence.directory().find(range.begin);
  return region != nullptr && !range.empty() && region->bytes.contains(range) ? region : nullptr;
}

bool hostLacksSome(const Region* region, Range range) {
  return region != nullptr &&
         !region->holders.where(range, [](Holders holders) { return !holders.has(memory::host); }).empty();
}

// Repeats step(region) until it names nothing to wait for. False if the range is not, or no longer,
// allocated.
template <typename Step>
bool settle(Session& session, Range range, const Step& step) {
  Region* region = nullptr;
  memory::waitUntilSettled(session->coherence, &session.lock(), [&] {
    region = regionOf(session, range);
    return region != nullptr ? step(*region) : transfer::FenceSet{};
  });
  return region != nullptr;
}

// What cannot be done here is left to the CPU, whose fault then says what is wrong.
template <typename Body>
auto orDecline(const Body& body) noexcept {
  const int savedErrno = errno;
  decltype(body(std::declval<Session&>())) result{};
  Context* context = startedContext();
  if (context == nullptr || os::isHeldByThisThread(context->mutex)) return result;
  const os::NoCancellation whileInside;
  try {
    Session session(Session::Needs::memory);
    result = body(session);
  } catch (const std::exception&) {
    result = {};
  }
  errno = savedErrno;
  return result;
}

const void* viewOf(Session& session, Range range) {
  const bool current = settle(session, range, [&](Region& region) {
    return session->coherence.open(region, range.roundedOut(os::pageBytes()), Access::read);
  });
  return current ? pointerTo(range.begin + session->coherence.arena().viewOffset()) : nullptr;
}

// Its own stream, so that only the data orders the operation.
CUstream bulkStream(Session& session) {
  static CUstream stream = session->streams->create(CU_STREAM_NON_BLOCKING, 0).queues[0]->stream();
  return stream;
}

bool copyInBulk(Session& session, void* to, const void* from, std::size_t bytes) {
  const Range target = Range::at(to, bytes), source = Range::at(from, bytes);
  const Region *targetRegion = regionOf(session, target), *sourceRegion = regionOf(session, source);
  if (targetRegion != nullptr && hostLacksSome(sourceRegion, source)) {
    CUstream stream = bulkStream(session);
    session.lock().unlock();
    copy({to}, {const_cast<void*>(from)}, {bytes}, stream);
    return true;
  }
  memory::Arena& arena = session->coherence.arena();
  // One transfer, in place of a fault for each block.
  const void* readable = arena.allows(source, Protection::read) ? from : viewOf(session, source);
  if (targetRegion == nullptr || readable == nullptr || arena.allows(target, Protection::readWrite))
    return false;
  if (sourceRegion != nullptr) readable = pointerTo(source.begin + arena.viewOffset());

  // What is overwritten is not fetched first. In parts, so that other threads get the lock in between.
  for (Range rest = target; !rest.empty();) {
    const Range part{rest.begin, std::min(rest.end, roundUp(rest.begin + 1, os::hugePageBytes))};
    const std::span content(static_cast<const std::byte*>(readable) + (part.begin - target.begin),
                            part.size());
    if (!arena.allows(Range::at(content.data(), content.size()), Protection::read)) return false;
    const auto overwrite = [&](Region& region) {
      return session->coherence.overwrite(region, part.begin, content);
    };
    if (!settle(session, part, overwrite)) return false;
    rest.begin = part.end;
    session.lock().unlock();
    session.lock().lock();
  }
  return true;
}

bool fillInBulk(Session& session, void* to, int value, std::size_t bytes) {
  const Range target = Range::at(to, bytes);
  if (!hostLacksSome(regionOf(session, target), target)) return false;
  CUstream stream = bulkStream(session);
  session.lock().unlock();
  fill({to}, static_cast<std::uint8_t>(value), {bytes}, stream);
  return true;
}

bool sendAhead(Session& session, Range range) {
  Region* region = regionOf(session, range);
  const trace::Because because(trace::cause::sentEarly);
  if (region != nullptr) session->coherence.send(*region, range);
  return region != nullptr;
}

// True if the address is in the preloaded heap, and now stays unprotected.
bool keepPrivate(const void* pointer) {
  const memory::PreloadedHeap* heap = memory::preloadedHeap();
  return heap != nullptr && heap->holds(addressOf(pointer)) && heap->forbidPromotion(addressOf(pointer));
}

bool begin(Session& session, const void* pointer, std::size_t bytes, Access access) {
  Range pages;
  if (bytes != 0 && !session->isForkedChild && !keepPrivate(pointer) &&
      session->coherence.arena().range().contains(addressOf(pointer))) {
    const Range range = Range::at(pointer, bytes);
    const std::optional<Range> allocation = session->heap.find(range.begin);
    pages = range.roundedOut(os::pageBytes());
    const auto open = [&](Region& region) { return session->coherence.open(region, pages, access); };
    if (!allocation || bytes > allocation->end - range.begin || !settle(session, range, open)) return false;
    session->coherence.keepOpen(pages, access);
  }
  HostScope& scope = session->hostScopes[pointer];
  if (pages.size() > scope.pages.size()) scope.pages = pages;
  scope.access = std::max(scope.access, access);
  ++scope.count;
  return true;
}

bool end(const Session& session, const void* pointer) {
  const auto found = session->hostScopes.find(pointer);
  if (found == session->hostScopes.end()) return false;
  if (--found->second.count != 0) return true;
  const Range pages = session->hostScopes.extract(found).mapped().pages;
  if (session->isForkedChild || pages.empty()) return true;

  // Other scopes keep what they share of these pages. One may have been opened for less than it now stands
  // for.
  std::vector<std::pair<Range, Access>> kept;
  for (const auto& [address, other] : session->hostScopes) {
    for (const Access access : {Access::read, other.access}) {
      const Protection floor = access == Access::write ? Protection::readWrite : Protection::read;
      for (const Range part : session->coherence.arena().allowing(other.pages & pages, floor))
        kept.emplace_back(part, access);
    }
  }
  session->coherence.stopKeepingOpen(pages);
  for (const auto& [part, access] : kept) session->coherence.keepOpen(part, access);
  return true;
}

}  // namespace

void serveInterposedCalls(Range arena) {
  memory::PreloadedHeap* heap = memory::preloadedHeap();
  if (heap != nullptr) {
    heap->releasePromoted = [](void* object) {
      try {
        release(object);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a device has failed, and free cannot
      }
    };
  }
  static const os::GuardedMemory memory{
      .begin = arena.begin,
      .end = heap != nullptr ? heap->slabs.begin : arena.end,
      .view =
          [](const void* pointer, std::size_t bytes) {
            return orDecline([&](Session& session) { return viewOf(session, Range::at(pointer, bytes)); });
          },
      .copy =
          [](void* to, const void* from, std::size_t bytes) {
            return orDecline([&](Session& session) { return copyInBulk(session, to, from, bytes); });
          },
      .fill =
          [](void* to, int value, std::size_t bytes) {
            return orDecline([&](Session& session) { return fillInBulk(session, to, value, bytes); });
          },
      .arrived =
          [](const void* pointer, std::size_t bytes) {
            orDecline([&](Session& session) { return sendAhead(session, Range::at(pointer, bytes)); });
          },
      .hold =
          [](const void* pointer, std::size_t bytes) {
            return !keepPrivate(pointer) &&
                   orDecline([&](Session& session) { return begin(session, pointer, bytes, Access::write); });
          },
      .letGo =
          [](const void* pointer) { orDecline([&](Session& session) { return end(session, pointer); }); }};
  os::setGuardedMemory(&memory);
}

void beginHostAccess(const void* pointer, std::size_t bytes, adsmAccess_t access) {
  Session session(Session::Needs::memory);
  if (!begin(session, pointer, bytes, (access & adsmAccessWrite) != 0 ? Access::write : Access::read)) {
    throw Error(adsmErrorInvalidValue,
                fmt::format("the {} bytes at {} are not inside one allocation", bytes, pointer));
  }
}

void endHostAccess(const void* pointer) {
  if (!end(Session(Session::Needs::memory), pointer)) {
    throw Error(adsmErrorInvalidValue, fmt::format("no host access began at {}", pointer));
  }
}

void promote(const void* pointer) {
  Session()->heap.promote(addressOf(pointer));
}

void dropHostAccesses(const Session& session, Range region) {
  std::map<const void*, HostScope>& scopes = session->hostScopes;
  for (auto scope = scopes.lower_bound(pointerTo(region.begin));
       scope != scopes.end() && addressOf(scope->first) < region.end; ++scope) {
    const Range pages = std::exchange(scope->second.pages, {});
    if (!session->isForkedChild) session->coherence.stopKeepingOpen(pages);
  }
}

}  // namespace adsm::runtime
