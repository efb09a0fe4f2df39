#pragma once

#include <cstdint>
#include <stdexcept>

namespace adsm::analysis {

// Thrown inside the analysis when it cannot go on. Whoever catches it answers "unknown".
class TooHard : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Counts steps and not time, so that a kernel gets the same answer on every machine.
class Budget {
 public:
  explicit Budget(std::int64_t steps) : whole_(steps), left_(steps) {}

  void spend(std::int64_t steps = 1) {
    left_ -= steps;
    if (exhausted()) throw TooHard("the budget is spent");
  }
  bool exhausted() const { return left_ < 0; }
  bool halfSpent() const { return left_ < whole_ / 2; }

 private:
  std::int64_t whole_, left_;
};

}  // namespace adsm::analysis
