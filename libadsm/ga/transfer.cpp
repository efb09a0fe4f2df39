#include "libadsm/ga/transfer.hpp"

#include <map>

#include "libadsm/ga/world.hpp"
#include "os/file_pages.hpp"

namespace adsm::ga {
namespace {

// The first access to a page costs several times what copying it does.
void populate(Peer& peer, std::byte* view, long begin, long end) {
  if (peer.populatedBegin <= begin && end <= peer.populatedEnd) return;
  os::populate(view + begin, end - begin);
  peer.populatedBegin = std::min<long>(peer.populatedBegin, begin);
  peer.populatedEnd = std::max<long>(peer.populatedEnd, end);
}

bool throughGate(Array& array, Peer& peer, const Action& action, const Shape& shape, Offsets list,
                 std::byte* buffer) {
  std::byte* view = array.viewOf(peer);
  if (view == nullptr || !peer.gate->enter(action.access())) return false;
  constexpr long worthACall = 256 << 10;
  if (shape.run >= worthACall && shape.depth == 0)
    populate(peer, view, shape.offset, shape.offset + shape.run);
  perform(action, view, shape, list, buffer, peer.gate);
  peer.gate->leave();
  return true;
}

// A buffer in one of this rank's own patches is reached through that one's gate.
bool betweenGates(Array& array, Peer& peer, const Action& action, const Shape& shape, std::byte* buffer) {
  Segment* home = Segment::holding(buffer);
  if (home == nullptr || array.viewOf(peer) == nullptr ||
      shape.bufferSpan() > home->data() + home->bytes() - buffer ||
      !home->gate().enter(action.fillsBuffer() ? adsmAccessWrite : adsmAccessRead)) {
    return false;
  }
  const bool done = throughGate(array, peer, action, shape, {}, home->view() + (buffer - home->data()));
  home->gate().leave();
  return done;
}

[[gnu::noinline]] void transferIndirectly(Array& array, Peer& peer, const Action& action, const Shape& shape,
                                          std::byte* buffer, Pending& pending) {
  Post& post = world().post;
  const bool isOwn = peer.rank == world().rank, isOrdinary = adsmMayBeShared(buffer, shape.bufferSpan()) == 0;
  if (!isOwn && (array.viewOf(peer) == nullptr || !peer.gate->allows(action.access()))) {
    return post.request(peer.rank, peer.slot, action, shape, buffer, pending);
  }
  if (!isOrdinary && betweenGates(array, peer, action, shape, buffer)) return;
  if (isOwn && isOrdinary && action.verb != Verb::accumulate && shape.bufferAsSegment().depth == 0) {
    return array.segment->serve(action, shape.withPackedBuffer(), {}, buffer);
  }
  constexpr long staysInCache = 256 << 10;
  shape.split(staysInCache, [&](const Shape& part, long offset) {
    const Staging staging(part.bytes());
    if (!action.fillsBuffer()) pack(staging.data(), buffer + offset, part);
    if (isOwn) {
      array.segment->serve(action, part.withPackedBuffer(), {}, staging.data());
    } else if (!throughGate(array, peer, action, part.withPackedBuffer(), {}, staging.data())) {
      return post.request(peer.rank, peer.slot, action, part, buffer + offset, pending);
    }
    if (action.fillsBuffer()) unpack(buffer + offset, part, staging.data());
  });
}

void transferShape(Array& array, int owner, const Action& action, const Shape& shape, std::byte* buffer,
                   Pending& pending) {
  Peer& peer = array.peers[owner];
  if (adsmMayBeShared(buffer, shape.bufferSpan()) != 0 ||
      !throughGate(array, peer, action, shape, {}, buffer)) {
    transferIndirectly(array, peer, action, shape, buffer, pending);
  }
}

// The elements of one owner, and their places among the program's values.
struct Share {
  std::vector<long> offsets, places;
};

void transferShare(Array& array, Peer& peer, const Action& action, Share share, std::byte* values,
                   Pending& pending) {
  const Shape element{0, array.elementBytes};
  Staging packed(std::ssize(share.offsets) * element.run);
  if (!action.fillsBuffer()) perform({Verb::get}, values, element, share.places, packed.data(), nullptr);
  const auto deliver = [=, places = std::move(share.places)](const std::byte* arrived) {
    perform({Verb::put}, values, element, places, const_cast<std::byte*>(arrived), nullptr);
  };
  if (peer.rank == world().rank) {
    array.segment->serve(action, element, share.offsets, packed.data());
  } else if (!throughGate(array, peer, action, element, share.offsets, packed.data())) {
    std::function<void(const std::byte*)> onArrival;
    if (action.fillsBuffer()) onArrival = deliver;
    return world().post.request(peer.rank, peer.slot, action, element.run, share.offsets, std::move(packed),
                                std::move(onArrival), pending);
  }
  if (action.fillsBuffer()) deliver(packed.data());
}

// The transfers of non-blocking calls. One stays here until it is complete, since a fence may be finishing it
// on another thread than the one that waits for it.
class Unfinished {
 public:
  long add(Pending pending) {
    const std::lock_guard lock(mutex_);
    world().post.noteAbandoned(1);
    byHandle_[++latest_].pending = std::move(pending);
    return latest_;
  }

  long oldestOfMoreThan(std::size_t count) {
    const std::lock_guard lock(mutex_);
    return byHandle_.size() > count ? byHandle_.begin()->first : 0;
  }

  // `advance` returns whether it has completed the transfer, and so does this.
  bool isCompleteAfter(long handle, const std::function<bool(Pending&)>& advance) {
    std::unique_lock lock(mutex_);
    const auto found = byHandle_.find(handle);
    if (found == byHandle_.end()) return true;
    if (std::exchange(found->second.isTaken, true)) return false;
    lock.unlock();
    const bool isComplete = advance(found->second.pending);
    lock.lock();
    found->second.isTaken = false;
    if (!isComplete) return false;
    byHandle_.erase(found);
    world().post.noteAbandoned(-1);
    return true;
  }

 private:
  struct Entry {
    Pending pending;
    bool isTaken = false;
  };
  std::mutex mutex_;
  std::map<long, Entry> byHandle_;
  long latest_ = 0;
};
Unfinished& unfinished = *new Unfinished;

}  // namespace

void startTransfer(Array& array, const Action& action, const Box& patch, const Buffer& buffer,
                   Pending& pending) {
  array.distribution.forEachBlock(patch, [&](const Block& block, const Box& part) {
    const Shape shape = Shape::of(block.offsetOf(part.first), part.dimensions, part.count, block.strides,
                                  buffer.strides, array.elementBytes);
    transferShape(array, block.owner, action, shape, buffer.data + patch.offsetOf(part.first, buffer.strides),
                  pending);
  });
}

void startBlockTransfer(Array& array, const Action& action, const Block& block, const Box& patch,
                        const Buffer& buffer, Pending& pending) {
  const Shape shape = Shape::of(block.offsetOf(patch.first), patch.dimensions, patch.count, block.strides,
                                buffer.strides, array.elementBytes);
  transferShape(array, block.owner, action, shape, buffer.data, pending);
}

void startFieldTransfer(Array& array, Verb verb, const Box& patch, long offset, long bytes,
                        const Buffer& buffer, Pending& pending) {
  array.distribution.forEachBlock(patch, [&](const Block& block, const Box& part) {
    const Shape shape = Shape::of(block.offsetOf(part.first) + offset, part.dimensions, part.count,
                                  block.strides, buffer.strides, bytes);
    transferShape(array, block.owner, {verb}, shape, buffer.data + patch.offsetOf(part.first, buffer.strides),
                  pending);
  });
}

void startStridedTransfer(Array& array, const Action& action, const Box& patch, const Index& skip,
                          const Buffer& buffer, Pending& pending) {
  array.distribution.forEachBlock(patch, [&](const Block& block, Box part) {
    std::byte* data = buffer.data;
    Index strides{};
    for (int axis = 0; axis < part.dimensions; ++axis) {
      const long before = divideUp(part.first[axis] - patch.first[axis], skip[axis]);
      part.count[axis] = (part.last(axis) - patch.first[axis]) / skip[axis] + 1 - before;
      part.first[axis] = patch.first[axis] + before * skip[axis];
      strides[axis] = block.strides[axis] * skip[axis];
      data += before * buffer.strides[axis];
    }
    if (part.elements() == 0) return;
    const Shape shape = Shape::of(block.offsetOf(part.first), part.dimensions, part.count, strides,
                                  buffer.strides, array.elementBytes);
    transferShape(array, block.owner, action, shape, data, pending);
  });
}

void unwrap(const Array& array, const Box& patch, const std::function<void(const Box&, const Box&)>& visit) {
  if (patch.elements() == 0) return;
  const Index& extents = array.whole().count;
  const auto periodOf = [&](long index, int axis) {
    return index >= 0 ? index / extents[axis] : -divideUp(-index, extents[axis]);
  };
  Box periods{patch.dimensions};
  for (int axis = 0; axis < patch.dimensions; ++axis) {
    periods.first[axis] = periodOf(patch.first[axis], axis);
    periods.count[axis] = periodOf(patch.last(axis), axis) + 1 - periods.first[axis];
  }
  periods.forEach([&](const Index& period) {
    Box image = array.whole();
    for (int axis = 0; axis < patch.dimensions; ++axis) image.first[axis] = period[axis] * extents[axis];
    const Box part = image & patch;
    Box inside = part;
    for (int axis = 0; axis < patch.dimensions; ++axis) inside.first[axis] -= image.first[axis];
    visit(inside, part);
  });
}

void finish(Pending& pending) {
  Post& post = world().post;
  if (!pending.messages.empty()) post.finish(pending);
  post.attend();
}

void transfer(Array& array, Verb verb, const Box& patch, void* packed) {
  Pending pending;
  startTransfer(array, {verb}, patch,
                {static_cast<std::byte*>(packed), patch.denseStrides(array.elementBytes)}, pending);
  finish(pending);
}

long increment(Array& array, const Index& index, long amount) {
  if (array.type != Type::int32 && array.type != Type::int64)
    fail("the array \"%s\" is not of int or long", array.name.c_str());
  const bool isLong = array.type == Type::int64;
  const Action action{Verb::increment, array.type,
                      isLong ? Scalar::of(amount) : Scalar::of(static_cast<int>(amount))};
  long wide = 0;
  int narrow = 0;
  Pending pending;
  startTransfer(array, action, {array.dimensions(), index, allOnes},
                {isLong ? reinterpret_cast<std::byte*>(&wide) : reinterpret_cast<std::byte*>(&narrow)},
                pending);
  finish(pending);
  return isLong ? wide : narrow;
}

void transferElements(Array& array, const Action& action, long count,
                      const std::function<Index(long)>& indexOf, void* values) {
  auto* bytes = static_cast<std::byte*>(values);
  const Shape all{0, count * array.elementBytes};
  Staging copy;
  if (adsmMayBeShared(values, all.run) != 0) {
    copy = Staging(all.run);
    if (!action.fillsBuffer()) pack(copy.data(), bytes, all);
  }
  std::byte* ordinary = copy.data() != nullptr ? copy.data() : bytes;

  const long most = Post::mostListed(array.elementBytes);
  std::vector<Share> shares(array.peers.size());
  Pending pending;
  for (long place = 0; place < count; ++place) {
    const Box element{array.dimensions(), indexOf(place), allOnes};
    array.require(element);
    const Block block = array.distribution.block(array.distribution.blocksIn(element).first);
    Share& share = shares[block.owner];
    share.offsets.push_back(block.offsetOf(element.first));
    share.places.push_back(place * array.elementBytes);
    if (std::ssize(share.offsets) == most)
      transferShare(array, array.peers[block.owner], action, std::exchange(share, {}), ordinary, pending);
  }
  for (std::size_t owner = 0; owner < shares.size(); ++owner) {
    if (!shares[owner].offsets.empty())
      transferShare(array, array.peers[owner], action, std::move(shares[owner]), ordinary, pending);
  }
  finish(pending);
  if (ordinary != bytes && action.fillsBuffer()) unpack(bytes, all, ordinary);
}

long keep(Pending pending) {
  constexpr std::size_t mostUnfinished = 1024;
  if (pending.mustFinishNow) finish(pending);
  if (pending.messages.empty()) return 0;
  finishTransfer(unfinished.oldestOfMoreThan(mostUnfinished));
  return unfinished.add(std::move(pending));
}

void finishTransfer(long handle) {
  const auto complete = [](Pending& pending) {
    finish(pending);
    return true;
  };
  for (Patience patience; handle != 0 && !unfinished.isCompleteAfter(handle, complete);) patience.pause();
}

bool transferIsDone(long handle) {
  return unfinished.isCompleteAfter(handle,
                                    [](Pending& pending) { return world().post.tryToFinish(pending); });
}

void finishAllTransfers() {
  while (const long handle = unfinished.oldestOfMoreThan(0)) finishTransfer(handle);
}

}  // namespace adsm::ga
