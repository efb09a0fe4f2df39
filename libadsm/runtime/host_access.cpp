#include "libadsm/runtime/host_access.hpp"

#include <fmt/format.h>

#include <cerrno>

#include "libadsm/memory/faults.hpp"
#include "libadsm/runtime/context.hpp"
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
  memory::waitUntilSettled(session->coherence, session.lock(), [&] {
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
  if (region != nullptr) session->coherence.send(*region, range);
  return region != nullptr;
}

}  // namespace

void serveInterposedCalls(Context& context) {
  const Range arena = context.coherence.arena().range();
  static const os::GuardedMemory memory{
      .begin = arena.begin,
      .end = arena.end,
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
          }};
  os::setGuardedMemory(&memory);
}

void beginHostAccess(const void* pointer, std::size_t bytes, adsmAccess_t given) {
  Session session(Session::Needs::memory);
  HostScope scope{.access = (given & adsmAccessWrite) != 0 ? Access::write : Access::read};
  if (bytes != 0 && !session->isForkedChild &&
      session->coherence.arena().range().contains(addressOf(pointer))) {
    const Range range = Range::at(pointer, bytes);
    const std::optional<Range> allocation = session->heap.find(range.begin);
    scope.pages = range.roundedOut(os::pageBytes());
    const auto open = [&](Region& region) {
      return session->coherence.open(region, scope.pages, scope.access);
    };
    if (!allocation || bytes > allocation->end - range.begin || !settle(session, range, open)) {
      throw Error(adsmErrorInvalidValue,
                  fmt::format("the {} bytes at {} are not inside one allocation", bytes, pointer));
    }
    session->coherence.keepOpen(scope.pages, scope.access);
  }
  session->hostScopes.emplace(pointer, scope);
}

void endHostAccess(const void* pointer) {
  const Session session(Session::Needs::memory);
  const auto [first, last] = session->hostScopes.equal_range(pointer);
  if (first == last) throw Error(adsmErrorInvalidValue, fmt::format("no host access began at {}", pointer));
  // Which of several at one address is ending cannot be told, so they all last until the last one does.
  const auto open = std::find_if(first, last, [](const auto& entry) { return !entry.second.ended; });
  open->second.ended = true;
  if (std::next(open) != last) return;

  Range pages = first->second.pages;
  for (auto scope = first; scope != last; ++scope) {
    if (scope->second.pages.size() > pages.size()) pages = scope->second.pages;
  }
  session->hostScopes.erase(first, last);
  if (session->isForkedChild) return;
  session->coherence.stopKeepingOpen(pages);
  for (const auto& [address, other] : session->hostScopes) {
    if (other.pages.overlaps(pages)) session->coherence.keepOpen(other.pages, other.access);
  }
}

}  // namespace adsm::runtime
