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
  // One wait often implies another, and each is a driver call. Two may imply each other, hence the second
  // pass.
  for (const Fence fence : dependencies) {
    const auto implies = [&](Fence other) {
      return other.queue != fence.queue && mustAwait(other) &&
             other.queue->markerFor(other.position).implies.covers(fence);
    };
    if (mustAwait(fence) && std::ranges::none_of(dependencies, implies)) await(fence);
  }
  for (const Fence fence : dependencies) {
    if (mustAwait(fence)) await(fence);
  }
  if (!Machine::isCollecting()) device_.use();
  return stream_;
}

bool Queue::mustAwait(Fence fence) const {
  return fence.queue != this && !fence.knownDone() && !awaited_.covers(fence);
}

void Queue::await(Fence fence) {
  const Marker& marker = fence.queue->markerFor(fence.position);
  device_.submit(
      "order two streams",
      [stream = stream_, event = marker.event](const driver::Driver& driver) {
        return driver.StreamWaitEvent(stream, event.get(), 0);
      },
      marker.recording);
  awaited_.add({fence.queue, marker.position});
  awaited_.add(marker.implies);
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
  SharedEvent event = markerFor(position).event;
  // Whoever asks again must meet the same event, or polling would chase a repeated launch for ever.
  if (!Machine::isCollecting())
    std::ranges::lower_bound(markers_, position, {}, &Marker::position)->repeats = false;
  return event;
}

const Queue::Marker& Queue::markerFor(std::uint64_t position) {
  if (markers_.empty() || markers_.back().position < position) mark();
  return *std::partition_point(markers_.begin(), markers_.end(),
                               [&](const Marker& marker) { return marker.position < position; });
}

void Queue::noteDone(std::uint64_t position) {
  completed_ = std::max(completed_, position);
  while (!markers_.empty() && markers_.front().position <= completed_) markers_.pop_front();
}

void Queue::mark() {
  if (submitted_ == (markers_.empty() ? completed_ : markers_.back().position)) return;
  // Old steps of a repeated launch give their events back, and the next step stands for them.
  constexpr std::ptrdiff_t stepsKeptApart = 3;
  if (std::ssize(markers_) >= stepsKeptApart) {
    const auto old = markers_.end() - stepsKeptApart;
    if (old->repeats && std::next(old)->repeats) markers_.erase(old);
  }
  SharedEvent event = device_.takeEvent();
  const Submission recording =
      device_.submit("record an event", [stream = stream_, event](const driver::Driver& driver) {
        return driver.EventRecord(event.get(), stream);
      });
  markers_.push_back({submitted_, std::move(event), recording, awaited_, Machine::isCollecting()});
}

}  // namespace adsm::transfer
