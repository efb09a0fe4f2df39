// Driver streams as timelines, so that "after that operation" is a pair of words and needs no event until
// someone waits for it. All of it is used under the runtime's lock.
#pragma once

#include <cuda.h>

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <deque>
#include <memory>

#include "libadsm/transfer/feeder.hpp"

namespace adsm::transfer {

class Device;
class Queue;

// The end of one operation in a queue, and so of all those before it.
struct Fence {
  Queue* queue = nullptr;
  std::uint64_t position = 0;

  bool knownDone() const;  // without asking the driver
};

// Holds the latest fence of each queue.
class FenceSet {
 public:
  void add(Fence fence);
  void add(const FenceSet& other) {
    for (const Fence fence : other) add(fence);
  }
  bool covers(Fence fence) const;
  bool poll();  // drops the fences that have passed; true if none is left

  bool empty() const { return fences_.empty(); }
  const Fence* begin() const { return fences_.data(); }
  const Fence* end() const { return fences_.data() + fences_.size(); }

 private:
  boost::container::small_vector<Fence, 4> fences_;
};

// Goes back to its device's pool with the last copy of this pointer.
using SharedEvent = std::shared_ptr<CUevent_st>;

// Made by its device, and never destroyed, so a Fence cannot dangle.
class Queue {
 public:
  Queue(Device& device, CUstream stream) : device_(device), stream_(stream) {}

  Device& device() const { return device_; }
  CUstream stream() const { return stream_; }

  // Opens an operation that starts after `dependencies`; the caller then queues driver calls in the returned
  // stream. Waiting for an operation never waits for a later one, unless that is a `repeat`, which saves an
  // event.
  CUstream begin(const FenceSet& dependencies, bool repeat = false);
  Fence end() { return {this, ++submitted_}; }

  Fence last() { return {this, submitted_}; }
  std::uint64_t completed() const { return completed_; }
  bool poll(std::uint64_t position);
  SharedEvent eventFor(std::uint64_t position);  // which must not be known to be done
  void noteDone(std::uint64_t position);

 private:
  struct Marker {
    std::uint64_t position;
    SharedEvent event;
    Submission recording;
    FenceSet implies;  // what its queue had waited for by then
    bool repeats;      // it ends one step of a repeated launch
  };
  const Marker& markerFor(std::uint64_t position);
  void mark();
  bool mustAwait(Fence fence) const;
  void await(Fence fence);

  Device& device_;
  CUstream stream_;
  std::uint64_t submitted_ = 0, completed_ = 0;
  std::deque<Marker> markers_;
  FenceSet awaited_;
};

inline bool Fence::knownDone() const {
  return queue == nullptr || position <= queue->completed();
}

}  // namespace adsm::transfer
