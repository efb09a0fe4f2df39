#include "libadsm/vgpu/device/timing.hpp"

#include <algorithm>

#include "libadsm/vgpu/model/host_clock.hpp"

namespace adsm::vgpu::device {
namespace {

namespace host_clock = model::host_clock;

// For a kernel that may be spinning until the caller does something.
constexpr std::chrono::milliseconds patience(100);
constexpr double historyNs = 1e8;

bool isBooked(const TimedRef& operation) {
  return operation->end.has_value();
}

}  // namespace

TimedRef Timing::add(const StreamRef& stream, const model::Transfer& transfer) {
  const std::lock_guard lock(mutex_);
  return append(stream, {.stages = topology_.stagesOf(transfer)});
}

void Timing::add(const StreamRef& stream, TimedKernel kernel) {
  const std::lock_guard lock(mutex_);
  append(stream, {.kernel = std::move(kernel)});
}

TimedRef Timing::mark(const StreamRef& stream, const TimedRef& after) {
  const std::lock_guard lock(mutex_);
  return append(stream, {.prerequisites = after ? std::vector{after} : std::vector<TimedRef>{}});
}

TimedRef Timing::append(const StreamRef& stream, Timed operation) {
  Tails& tails = tails_[stream->context];
  operation.ready = static_cast<double>(host_clock::now());
  for (TimedRef& before : ahead(stream)) operation.prerequisites.push_back(std::move(before));
  if (const auto legacy = tails.find(stream->context->legacyStream);
      stream->kind == Stream::Kind::blocking && legacy != tails.end()) {
    operation.prerequisites.push_back(legacy->second);
  }
  if (!tails.contains(stream)) busyStreams(*stream->context);
  TimedRef added = tails[stream] = unbooked_.emplace_back(std::make_shared<Timed>(std::move(operation)));
  while (!unbooked_.empty() && tryToBook(*unbooked_.front(), Waiting::never)) unbooked_.pop_front();
  return added;
}

Timing::Tails& Timing::busyStreams(const Context& context) {
  Tails& tails = tails_[&context];
  std::erase_if(tails, [past = static_cast<double>(host_clock::latest())](const auto& entry) {
    return entry.second->end.value_or(past) < past;
  });
  return tails;
}

std::vector<TimedRef> Timing::ahead(const StreamRef& stream) {
  std::vector<TimedRef> operations;
  if (stream->kind != Stream::Kind::legacy) {
    const Tails& tails = tails_[stream->context];
    if (const auto own = tails.find(stream); own != tails.end()) operations.push_back(own->second);
    return operations;
  }
  for (const auto& [other, last] : busyStreams(*stream->context)) {
    if (other->kind != Stream::Kind::nonBlocking) operations.push_back(last);
  }
  return operations;
}

std::vector<TimedRef> Timing::outstanding(const StreamRef& stream) {
  const std::lock_guard lock(mutex_);
  return ahead(stream);
}

std::vector<TimedRef> Timing::outstanding(const Context& context) {
  const std::lock_guard lock(mutex_);
  std::vector<TimedRef> operations;
  for (const auto& [stream, last] : busyStreams(context)) operations.push_back(last);
  return operations;
}

bool Timing::tryToBook(Timed& operation, Waiting waiting) {
  if (!std::ranges::all_of(operation.prerequisites, isBooked)) return false;
  if (std::optional<TimedKernel>& kernel = operation.kernel) {
    if (waiting == Waiting::again || (waiting == Waiting::unlessStuck && !kernel->hasKeptWaiting)) {
      scheduler_.wait({kernel->operation}, kernel->mayWaitForOthers ? std::optional(patience) : std::nullopt);
      kernel->hasKeptWaiting = true;
    }
    if (!kernel->operation->done) return false;
    operation.stages = topology_.stagesOf(kernel->operation->context->device, *kernel->work);
  }
  if (operation.ready > forgotten_ + 2 * historyNs)
    topology_.forgetBefore(forgotten_ = operation.ready - historyNs);
  double time = operation.ready;
  for (const TimedRef& before : operation.prerequisites) time = std::max(time, *before->end);
  for (const model::Stage& stage : operation.stages) time = model::book(stage, time);
  operation = {.end = time};
  return true;
}

std::optional<double> Timing::endOf(const std::vector<TimedRef>& operations, Waiting waiting) {
  const std::lock_guard lock(mutex_);
  double end = 0;
  auto next = unbooked_.begin();
  for (const TimedRef& operation : operations) {
    while (!operation->end && next != unbooked_.end()) {
      const bool isAskedFor = *next == operation;
      next = tryToBook(**next, waiting) ? unbooked_.erase(next) : std::next(next);
      if (isAskedFor) break;
    }
    if (!operation->end) return std::nullopt;
    end = std::max(end, *operation->end);
  }
  return end;
}

void Timing::waitFor(const std::vector<TimedRef>& operations) {
  host_clock::waitUntil(endOf(operations, Waiting::unlessStuck).value_or(0));
}

}  // namespace adsm::vgpu::device
