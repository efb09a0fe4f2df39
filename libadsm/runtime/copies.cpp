// The program's own copies and fills. To the directory each is like a kernel with an exact footprint.
#include <fmt/format.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <thread>

#include "libadsm/runtime/context.hpp"
#include "libadsm/trace/cause.hpp"
#include "os/process.hpp"
#include "os/signals.hpp"

namespace adsm::runtime {
namespace {

using memory::Claim;
using memory::Holders;
using memory::Region;

// One side of a copy.
struct Operand {
  enum class Where : std::uint8_t { pageable, pinned, foreignDevice, arena };

  Pitched layout;
  Range span;
  Where where = Where::pageable;
  Region* region = nullptr;

  bool onHost() const { return where == Where::pageable || where == Where::pinned; }
};

// Contiguous rows and slices are one run.
Extent flatten(Extent extent, std::initializer_list<const Pitched*> layouts) {
  const auto all = [&](auto holds) { return std::all_of(layouts.begin(), layouts.end(), holds); };
  const bool packed =
      (extent.height == 1 || all([&](const Pitched* side) { return side->rowPitch == extent.width; })) &&
      (extent.depth == 1 ||
       all([&](const Pitched* side) { return side->slicePitch == extent.width * extent.height; }));
  return packed ? Extent{extent.width * extent.height * extent.depth} : extent;
}

Operand classify(const Session& session, Pitched layout, const Extent& extent) {
  const __uint128_t sliceBytes = __uint128_t{layout.rowPitch} * (extent.height - 1) + extent.width;
  const __uint128_t bytes = __uint128_t{layout.slicePitch} * (extent.depth - 1) + sliceBytes;
  if (layout.pointer == nullptr)
    throw Error(adsmErrorInvalidValue, "a copy or fill was given a null pointer");
  if ((extent.height > 1 && layout.rowPitch < extent.width) ||
      (extent.depth > 1 && layout.slicePitch < sliceBytes)) {
    throw Error(adsmErrorInvalidValue, "a copy or fill was given a pitch that is less than its width");
  }

  Operand operand{.layout = layout};
  const Range arena = session->coherence.arena().range();
  std::uint64_t offset = 0;
  std::uint64_t room = addressOf(layout.pointer) < arena.begin ? arena.begin - addressOf(layout.pointer)
                                                               : UINT64_MAX - addressOf(layout.pointer);
  if (session->heap.isUnpromoted(addressOf(layout.pointer))) {
    room = arena.end - addressOf(layout.pointer);
  } else if (arena.contains(addressOf(layout.pointer))) {
    const std::optional<Range> allocation = session->heap.find(addressOf(layout.pointer));
    room = allocation ? allocation->end - addressOf(layout.pointer) : 0;
    operand.where = Operand::Where::arena;
    operand.region = session->coherence.directory().find(addressOf(layout.pointer));
  } else if (const Allocation* outside = session->outside.find(layout.pointer, &offset)) {
    room = outside->bytes - offset;
    operand.where =
        outside->kind == MemoryKind::device ? Operand::Where::foreignDevice : Operand::Where::pinned;
    operand.layout.pointer = static_cast<std::byte*>(outside->base) + offset;
  }
  if (bytes > room) {
    throw Error(adsmErrorInvalidValue,
                room == 0
                    ? fmt::format("a copy or fill was given {}, which is in no allocation", layout.pointer)
                    : fmt::format("a copy or fill at {} runs past the end of its allocation, {} bytes on",
                                  layout.pointer, room));
  }
  operand.span = Range::at(operand.layout.pointer, static_cast<std::uint64_t>(bytes));
  return operand;
}

template <typename Visit>
void forEachRow(const Extent& extent, const Visit& visit) {
  for (std::size_t slice = 0; slice < extent.depth; ++slice) {
    for (std::size_t row = 0; row < extent.height; ++row) visit(slice, row);
  }
}

std::byte* rowOf(const Pitched& layout, std::size_t slice, std::size_t row) {
  return static_cast<std::byte*>(layout.pointer) + slice * layout.slicePitch + row * layout.rowPitch;
}

RangeSet rowsOf(const Pitched& layout, const Extent& extent) {
  RangeSet rows;
  forEachRow(extent, [&](std::size_t slice, std::size_t row) {
    rows.append(Range::at(rowOf(layout, slice, row), extent.width));
  });
  return rows;
}

// Whether the CPU can take this side without any byte crossing the bus.
bool suitsHost(const Operand& operand, bool written) {
  if (operand.where != Operand::Where::arena) return operand.onHost();
  const auto elsewhere = [written](Holders holders) {
    return written ? holders.devices() != 0 : !holders.has(memory::host);
  };
  return operand.region->kind == Region::Kind::shared &&
         operand.region->holders.where(operand.span, elsewhere).empty();
}

// One device's share of a copy or fill.
struct Piece {
  int device = 0;
  Extent extent;
  std::uint64_t offset = 0, firstRow = 0, firstSlice = 0;
  std::uint64_t pitch = 0;  // of its rows on both sides, if they are cut from a single run
};

using Placement = std::vector<std::pair<int, Range>>;

// A column of a matrix is one piece.
std::vector<Piece> cutRun(const Placement& placement, std::uint64_t start) {
  std::array<RangeSet, ADSM_MAX_DEVICES> shares;
  for (const auto& [device, range] : placement) shares[device].append(range);
  std::vector<Piece> pieces;
  for (int device = 0; device < ADSM_MAX_DEVICES; ++device) {
    for (const transfer::Rows& rows : transfer::groupIntoRows(shares[device], std::uint64_t{1} << 40)) {
      pieces.push_back({.device = device,
                        .extent = {rows.first.size(), rows.count},
                        .offset = rows.first.begin - start,
                        .pitch = rows.pitch});
    }
  }
  return pieces;
}

// Each slice, or else each row, goes where its first byte does.
std::vector<Piece> cutRows(const Placement& placement, const Operand& leader, const Extent& extent) {
  const bool bySlice = extent.depth > 1;
  const std::uint64_t pitch = bySlice ? leader.layout.slicePitch : leader.layout.rowPitch;
  const auto countBefore = [&](std::uint64_t address) {
    return roundUp(address - leader.span.begin, pitch) / pitch;
  };
  std::vector<Piece> pieces;
  for (const auto& [device, range] : placement) {
    const std::uint64_t first = countBefore(range.begin), end = countBefore(range.end);
    if (first == end) continue;
    if (pieces.empty() || pieces.back().device != device) {
      pieces.push_back({.device = device, .extent = extent});
      (bySlice ? pieces.back().firstSlice : pieces.back().firstRow) = first;
    }
    Piece& piece = pieces.back();
    (bySlice ? piece.extent.depth : piece.extent.height) = end - piece.firstSlice - piece.firstRow;
  }
  return pieces;
}

std::vector<Piece> cutByPlacement(const Session& session, const Operand& to, const Operand* from,
                                  const Extent& extent) {
  if (to.where == Operand::Where::foreignDevice ||
      (from != nullptr && from->where == Operand::Where::foreignDevice)) {
    return {{0, extent}};
  }
  const Operand& leader = from != nullptr && from->region != nullptr ? *from : to;
  if (leader.region == nullptr) return {{0, extent}};
  const Placement placement = session->coherence.placement(*leader.region, leader.span);
  // Pieces of an overlapping copy would read what others write.
  if (placement.size() == 1 || (from != nullptr && from->span.overlaps(to.span)))
    return {{placement.front().first, extent}};
  return extent.height * extent.depth > 1 ? cutRows(placement, leader, extent)
                                          : cutRun(placement, leader.span.begin);
}

Pitched shifted(Pitched layout, const Piece& piece) {
  layout.pointer = rowOf(layout, piece.firstSlice, piece.firstRow) + piece.offset;
  if (piece.pitch != 0) layout.rowPitch = piece.pitch;
  return layout;
}

// Of the arena, from its first byte to its last.
std::uint64_t spanOf(const Operand* operand, const Piece& piece) {
  if (operand == nullptr || operand->region == nullptr) return 0;
  const Pitched layout = shifted(operand->layout, piece);
  const auto [width, height, depth] = piece.extent;
  return (depth - 1) * layout.slicePitch + (height - 1) * layout.rowPitch + width;
}

std::pair<Piece, Piece> halve(const Piece& whole) {
  Piece front = whole, back = whole;
  const auto cut = [&](std::size_t Extent::* axis) {
    back.extent.*axis -= front.extent.*axis /= 2;
    return front.extent.*axis;
  };
  if (whole.extent.depth > 1) {
    back.firstSlice += cut(&Extent::depth);
  } else if (whole.extent.height == 1) {
    back.offset += cut(&Extent::width);
  } else if (whole.pitch != 0) {
    back.offset += whole.pitch * cut(&Extent::height);
  } else {
    back.firstRow += cut(&Extent::height);
  }
  return {front, back};
}

// Shared memory may be larger than a device, and then streams through it.
std::vector<Piece> cutToFit(const Session& session, const Operand& to, const Operand* from,
                            std::vector<Piece> pieces) {
  constexpr std::uint64_t shareOfDevice = 8;
  if (from != nullptr && from->span.overlaps(to.span)) return pieces;
  for (auto piece = pieces.begin(); piece != pieces.end();) {
    const std::uint64_t most = session.machine()[piece->device].info().memoryBytes / shareOfDevice;
    if (std::max(spanOf(&to, *piece), spanOf(from, *piece)) <= most) {
      ++piece;
      continue;
    }
    const auto [front, back] = halve(*piece);
    *piece = back;
    piece = pieces.insert(piece, front);
  }
  return pieces;
}

transfer::Side sideOf(const Session& session, const Operand& operand, const Piece& piece, std::size_t slice) {
  const Pitched layout = shifted(operand.layout, piece);
  const std::byte* start = rowOf(layout, slice, 0);
  if (operand.onHost()) return {start, layout.rowPitch};
  return {operand.region != nullptr ? session->coherence.engine().onDevice(piece.device, addressOf(start))
                                    : transfer::DeviceAddress{addressOf(start)},
          layout.rowPitch};
}

// CUDA would run a copy beside a kernel of another stream, and some programs signal that way. Here it waits.
void explainIfStuck(const Stream& stream, const Operand* operand) {
  constexpr std::chrono::seconds patience{5};
  static std::atomic_flag watchingOrTold;
  if (operand == nullptr || operand->region == nullptr) return;
  const transfer::Fence kernel = operand->region->signalling;
  if (kernel.knownDone() || stream.frontier.fences.covers(kernel) || watchingOrTold.test_and_set()) return;
  os::startServiceThread("adsm-stuck", [kernel, patience] {
    std::this_thread::sleep_for(patience);
    try {
      const Session session;
      if (kernel.queue->poll(kernel.position)) return watchingOrTold.clear();
    } catch (const Error&) {
      return;  // the program's next call reports it
    }
    os::say(
        "a copy or fill is waiting for a running kernel of another stream that uses its memory. If that "
        "kernel is waiting "
        "for the copy, the program is stuck. Signal through mapped host memory (cudaHostAlloc with "
        "cudaHostAllocMapped).");
  });
}

void tellOfCopy(const transfer::Queue& queue, const Operand& to, const Operand& from, const Extent& extent,
                const RangeSet& written, const RangeSet& read, std::optional<transfer::Timed>& timed) {
  const int device = queue.device().index();
  const Region* region = to.region != nullptr ? to.region : from.region;
  memory::Ledger::noteCopy(region, from.onHost() ? memory::host : device, to.onHost() ? memory::host : device,
                           to.region != nullptr ? written : read);
  const trace::Because because(trace::cause::programCopy);
  timed.emplace(queue, transfer::copyEvent(from.onHost() ? trace::Track::host : device,
                                           to.onHost() ? trace::Track::host : device,
                                           extent.width * extent.height * extent.depth, tagOf(region)));
}

// A fill has no `from`.
transfer::FenceSet enqueue(const Session& session, Stream& stream, const Operand& to, const Operand* from,
                           std::uint8_t value, const Extent& extent) {
  const std::vector<Piece> pieces = cutToFit(session, to, from, cutByPlacement(session, to, from, extent));
  const bool outside = to.region == nullptr || (from != nullptr && from->region == nullptr);
  const transfer::FenceSet predecessors = stream.predecessors(outside);
  for (const Operand* operand : {&to, from}) explainIfStuck(stream, operand);
  const trace::Because because(trace::cause::copyNeedsIt);
  transfer::FenceSet all;
  for (const Piece& piece : pieces) {
    const auto rows = [&](const Operand* operand) {
      const bool shared = operand != nullptr && operand->region != nullptr;
      return shared ? rowsOf(shifted(operand->layout, piece), piece.extent) : RangeSet();
    };
    const RangeSet read = rows(from);
    const RangeSet written = rows(&to);
    const Claim claim{piece.device, read | written, written};
    transfer::FenceSet after = session->coherence.prepare({&claim, 1}, written - read).front();
    after.add(predecessors);

    transfer::Device& device = session.machine()[piece.device];
    transfer::Queue& queue = stream.queue(device);
    CUstream real = queue.begin(after);
    std::optional<transfer::Timed> timed;
    if (from != nullptr) tellOfCopy(queue, to, *from, piece.extent, written, read, timed);
    constexpr std::uint64_t worthStaging = 1 << 20;
    const bool staged = from != nullptr &&
                        (to.where == Operand::Where::pageable || from->where == Operand::Where::pageable) &&
                        piece.extent.width * piece.extent.height >= worthStaging;
    for (std::size_t slice = 0; slice < piece.extent.depth; ++slice) {
      const transfer::Side target = sideOf(session, to, piece, slice);
      if (staged) {
        session->coherence.engine().stager().copy(queue, target, sideOf(session, *from, piece, slice),
                                                  piece.extent.width, piece.extent.height);
      } else if (from != nullptr) {
        enqueueCopy(device, real, target, sideOf(session, *from, piece, slice), piece.extent.width,
                    piece.extent.height);
      } else {
        enqueueFill(device, real, target, value, piece.extent.width, piece.extent.height);
      }
    }
    timed.reset();
    const transfer::Fence done = queue.end();
    session->coherence.commit(claim, done);
    stream.append(done, outside);
    all.add(done);
  }
  return all;
}

bool isEmpty(const Extent& extent) {
  return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

}  // namespace

void copy(const Pitched& destination, const Pitched& source, const Extent& shape, CUstream handle) {
  // Copies, since they may lie in shared memory.
  const Pitched toLayout = destination, fromLayout = source;
  const Extent given = shape;
  Session session;
  Stream& stream = enterStream(session, handle);
  if (isEmpty(given)) return;
  Operand to = classify(session, toLayout, given);
  Operand from = classify(session, fromLayout, given);
  const Extent extent = flatten(given, {&toLayout, &fromLayout});

  const bool byHost = suitsHost(to, true) && suitsHost(from, false) && (to.onHost() || from.onHost());
  const bool pageable = to.where == Operand::Where::pageable || from.where == Operand::Where::pageable;
  // The driver may block in a pageable copy until the stream gets there, and must not do so under the lock.
  if (byHost || pageable) {
    waitForStream(session, handle);
    to = classify(session, toLayout, given);
    from = classify(session, fromLayout, given);
  }
  if (byHost) {
    session.lock().unlock();
    const driver::clock::InProgram asItsOwnMemcpy;
    forEachRow(extent, [&](std::size_t slice, std::size_t row) {
      std::memmove(rowOf(to.layout, slice, row), rowOf(from.layout, slice, row), extent.width);
    });
    return;
  }

  const transfer::FenceSet done = enqueue(session, stream, to, &from, 0, extent);
  countCopy(session->counters, from.onHost(), to.onHost(), extent.width * extent.height * extent.depth);
  if (pageable) session.wait(done);
}

void fill(const Pitched& destination, std::uint8_t value, const Extent& shape, CUstream handle) {
  const Pitched layout = destination;
  const Extent given = shape;
  Session session;
  Stream& stream = enterStream(session, handle);
  if (isEmpty(given)) return;
  const Operand to = classify(session, layout, given);
  const Extent extent = flatten(given, {&layout});
  if (to.where == Operand::Where::pageable) {
    throw Error(adsmErrorInvalidValue,
                fmt::format("cannot fill {}: no device can reach that memory", layout.pointer));
  }
  if (to.onHost()) {
    waitForStream(session, handle);
    const driver::clock::InProgram asItsOwnMemset;
    forEachRow(extent, [&](std::size_t slice, std::size_t row) {
      std::memset(rowOf(to.layout, slice, row), value, extent.width);
    });
    return;
  }
  const auto written = [](Holders holders) { return !holders.isNeverWritten(); };
  if (value == 0 && to.region != nullptr && to.region->holders.where(to.span, written).empty()) return;
  enqueue(session, stream, to, nullptr, value, extent);
}

void discard(const void* pointer, std::size_t bytes) {
  const Session session;
  const auto isElsewhere = [](Holders holders) { return !holders.has(memory::host); };
  const Range range = Range::at(pointer, bytes);
  session->coherence.directory().forEach(range, [&](Region& region) {
    const RangeSet absent = region.holders.where(range & region.bytes, isElsewhere);
    transfer::FenceSet copies;
    region.uses.collect(memory::host, absent, memory::Access::write, copies);
    if (!absent.empty() && copies.poll()) session->coherence.willOverwrite(region, absent);
  });
}

void prefetch(const void* pointer, std::size_t bytes, bool toHost, CUstream handle) {
  const Session session;
  session->streams->find(handle);
  const trace::Because because(trace::cause::prefetch);
  const Range range = Range::at(pointer, bytes);
  session->coherence.directory().forEach(range, [&](Region& region) {
    if (toHost) {
      session->coherence.fetch(region, RangeSet(range & region.bytes));
    } else {
      session->coherence.send(region, range & region.bytes);
    }
  });
}

}  // namespace adsm::runtime
