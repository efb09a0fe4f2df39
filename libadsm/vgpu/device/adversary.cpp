#include "libadsm/vgpu/device/adversary.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace adsm::vgpu::device {

void Adversary::demand(const std::vector<OperationRef>& operations) {
  // Holding work back hides one kind of race: the caller happens to wait for the first of two unordered
  // operations before the second. Overtaking every time would hide the other kind, a result that nobody
  // waited for.
  if (!held_.empty() && random_() % 4 == 0) {
    const OperationRef victim = held_[random_() % held_.size()];
    if (!victim->released) overtake(*victim);
  }
  release(operations);
}

void Adversary::demandOlderThan(Clock::time_point time) {
  const auto young = std::ranges::find_if(held_, [&](const auto& held) { return held->submitted >= time; });
  release({held_.begin(), young});
}

bool Adversary::yieldsToPoll(Operation& operation) {
  constexpr unsigned mostPolls = 8;
  ++operation.polls;
  return !operation.released && operation.polls > 1 && (operation.polls >= mostPolls || random_() % 3 == 0);
}

OperationRef Adversary::takeNext() {
  const auto next = std::ranges::find_if(plan_, [](const auto& planned) { return planned->unmet == 0; });
  if (next == plan_.end()) return nullptr;
  OperationRef operation = std::move(*next);
  plan_.erase(next);
  return operation;
}

// Depth first, so that one chain of work ends before an unordered one begins.
void Adversary::release(std::vector<OperationRef> operations) {
  struct Visit {
    OperationRef operation;
    std::vector<OperationRef> remaining;
  };
  arrange(operations);
  std::vector<Visit> path = {{nullptr, std::move(operations)}};
  while (!path.empty()) {
    Visit& visit = path.back();
    if (visit.remaining.empty()) {
      if (visit.operation) plan_.push_back(std::move(visit.operation));
      path.pop_back();
      continue;
    }
    const OperationRef next = std::move(visit.remaining.back());
    visit.remaining.pop_back();
    if (std::exchange(next->released, true)) continue;
    path.push_back({next, next->prerequisites});
    arrange(path.back().remaining);
  }
  while (!held_.empty() && held_.front()->released) held_.pop_front();
}

void Adversary::overtake(const Operation& victim) {
  std::erase_if(held_, [](const auto& held) { return held->released; });
  std::unordered_set<const Operation*> behind = {&victim};
  std::vector<OperationRef> unordered;
  for (const OperationRef& held : held_) {
    if (held->sequence <= victim.sequence) continue;
    if (std::ranges::any_of(held->prerequisites,
                            [&](const auto& before) { return behind.contains(before.get()); })) {
      behind.insert(held.get());
    } else {
      unordered.push_back(held);
    }
  }
  release(std::move(unordered));
}

// The last one runs first. That is mostly the newest: the opposite of what the caller's own order suggests.
void Adversary::arrange(std::vector<OperationRef>& operations) {
  if (operations.size() < 2) return;
  std::ranges::sort(operations, {}, [](const auto& operation) { return operation->sequence; });
  if (random_() % 3 == 0) std::ranges::shuffle(operations, random_);
}

}  // namespace adsm::vgpu::device
