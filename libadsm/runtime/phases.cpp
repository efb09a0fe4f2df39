#include "libadsm/runtime/phases.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libadsm/driver/error.hpp"
#include "libadsm/trace/timeline.hpp"

namespace adsm::runtime {

void Phases::begin(const std::string& name, const Counters& now) {
  auto phase = std::ranges::find(phases_, name, &Phase::name);
  if (phase == phases_.end() && phases_.size() == mostNames) {
    throw Error(adsmErrorInvalidValue,
                fmt::format("there may be at most {} names of phases; use one name for the steps of a loop",
                            mostNames));
  }
  end(now);
  open_ = phase != phases_.end() ? &*phase : &phases_.emplace_back(Phase{name});
  atBegin_ = now;
}

void Phases::end(const Counters& now) {
  if (open_ == nullptr) return;
  // On a modelled clock, the thread that ends a phase may be behind the one that began it.
  const auto growth = [&](auto field) { return now.*field - std::min(now.*field, atBegin_.*field); };
  for (const Counter& counter : counterTable) open_->counters.*counter.field += growth(counter.field);
  if (trace::timeline != nullptr) {
    trace::timeline->add({.name = open_->name.c_str(),
                          .start = atBegin_.nanoseconds,
                          .duration = growth(&Counters::nanoseconds)});
  }
  open_ = nullptr;
}

Counters Phases::sum() const {
  Counters sum{};
  for (const Phase& phase : phases_) {
    for (const Counter& counter : counterTable) sum.*counter.field += phase.counters.*counter.field;
  }
  return sum;
}

}  // namespace adsm::runtime
