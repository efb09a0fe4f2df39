#include "libadsm/transfer/queue.hpp"

#include <algorithm>

#include "libadsm/transfer/machine.hpp"

namespace adsm::transfer {

void FenceSet::add(Fence fence) {
  if (fence.knownDone()) return;
  // A passed fence gives up its place, so that a long-lived set stays as small as the work in flight.
  Fence* place = nullptr;
  for (Fence& own : fences_) {
    if (own.queue == fence.queue) {
      own.position = std::max(own.position, fence.position);
      return;
    }
    if (own.knownDone()) place = &own;
  }
  if (place != nullptr) {
    *place = fence;
  } else {
    fences_.push_back(fence);
  }
}

bool FenceSet::covers(Fence fence) const {
  return std::any_of(begin(), end(),
                     [&](Fence own) { return own.queue == fence.queue && own.position >= fence.position; });
}

bool FenceSet::poll() {
  const auto passed = [](Fence fence) { return fence.queue->poll(fence.position); };
  while (!fences_.empty() && passed(fences_.back())) fences_.pop_back();
  return fences_.empty();
}

CUstream Queue::begin(const FenceSet& dependencies, bool repeat) {
  constexpr std::size_t markersKept = 128;
  if (!repeat) mark();
  if (markers_.size() > markersKept) poll(markers_[markersKept / 2].position);
  for (const Fence fence : dependencies) {
    if (fence.queue == this || fence.knownDone() || awaited_.covers(fence)) continue;
    const SharedEvent event = fence.queue->eventFor(fence.position);
    device_.check(device_.use().StreamWaitEvent(stream_, event.get(), 0), "order two streams");
    awaited_.add(fence);
  }
  device_.use();
  return stream_;
}

bool Queue::poll(std::uint64_t position) {
  if (position <= completed_) return true;
  const SharedEvent event = eventFor(position);
  const CUresult result = device_.use().EventQuery(event.get());
  if (result == CUDA_ERROR_NOT_READY) return false;
  device_.check(result, "finish queued work");
  device_.machine().checkHealth();
  noteDone(position);
  return true;
}

SharedEvent Queue::eventFor(std::uint64_t position) {
  if (markers_.empty() || markers_.back().position < position) mark();
  return std::partition_point(markers_.begin(), markers_.end(),
                              [&](const Marker& marker) { return marker.position < position; })
      ->event;
}

void Queue::noteDone(std::uint64_t position) {
  completed_ = std::max(completed_, position);
  while (!markers_.empty() && markers_.front().position <= completed_) markers_.pop_front();
}

void Queue::mark() {
  if (submitted_ == (markers_.empty() ? completed_ : markers_.back().position)) return;
  SharedEvent event = device_.takeEvent();
  device_.check(device_.use().EventRecord(event.get(), stream_), "record an event");
  markers_.push_back({submitted_, std::move(event)});
}

}  // namespace adsm::transfer
