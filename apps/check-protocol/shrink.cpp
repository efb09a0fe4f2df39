#include "apps/check-protocol/shrink.hpp"

#include <algorithm>
#include <bit>
#include <set>

namespace adsm::check {
namespace {

class Shrinker {
 public:
  Shrinker(Program failing, const std::function<bool(const Program&)>& fails)
      : best_(std::move(failing)), fails_(fails) {}

  Program run() {
    for (Program before; before != best_;) {
      before = best_;
      dropThreads();
      for (thread_ = 0; thread_ < best_.threads.size(); ++thread_) endEarly();
      simplifySettings();
      for (thread_ = 0; thread_ < best_.threads.size(); ++thread_) {
        dropSteps();
        replaceSteps();
        mergeArrays();
        mergeLaunches();
        // Values take many tries, so they wait until the steps are few.
        if (best_.stepCount() < before.stepCount()) continue;
        moveSpans();
        for (std::size_t index = 0; index < steps().size(); ++index) simplifyStep(index);
      }
    }
    return best_;
  }

 private:
  const Thread& steps() const { return best_.threads[thread_]; }

  bool keepIfFails(const Program& candidate) {
    if (candidate == best_ || !tried_.insert(textOf(candidate)).second || !fails_(candidate)) return false;
    best_ = candidate;
    return true;
  }

  bool change(const std::function<void(Thread&)>& edit) {
    Program candidate = best_;
    edit(candidate.threads[thread_]);
    candidate.threads[thread_] = repaired(candidate.threads[thread_]);
    return candidate.stepCount() <= best_.stepCount() && keepIfFails(candidate);
  }

  // Takes away as much of `most` as it can: all, or all but a little, or else a power of two at a time.
  void reduce(std::uint64_t most, const std::function<void(Thread&, std::uint64_t)>& takeAway) {
    const std::size_t count = steps().size();
    const auto tryAmount = [&](std::uint64_t amount) {
      if (amount == 0 || amount > most || steps().size() != count) return false;
      if (!change([&](Thread& thread) { takeAway(thread, amount); })) return false;
      most -= amount;
      return true;
    };
    for (const std::uint64_t left : {0, 1, 3, 4}) {
      if (tryAmount(most - left)) return;
    }
    // What cannot lose a little, nor half, is mostly as small as it gets.
    if (!tryAmount(most / 2) && !tryAmount(4) && !tryAmount(1) && !tryAmount(pageBytes)) return;
    for (std::uint64_t amount = std::bit_floor(most); amount > 0; amount /= 2) tryAmount(amount);
  }

  void dropThreads() {
    for (std::size_t index = best_.threads.size(); index-- > 0 && best_.threads.size() > 1;) {
      Program candidate = best_;
      candidate.threads.erase(candidate.threads.begin() + index);
      keepIfFails(candidate);
    }
  }

  void simplifySettings() {
    for (const auto& [variable, value] : Program(best_).settings) {
      Program candidate = best_;
      if (variable != "ADSM_DEVICES") {
        candidate.settings.erase(variable);
        keepIfFails(candidate);
        continue;
      }
      for (int count = 1; count <= 4; ++count) {
        candidate.settings[variable] = "virtual:" + std::to_string(count);
        if (candidate == best_ || keepIfFails(candidate)) break;
      }
    }
  }

  // The first few steps, and then a read of each array, which may see the harm sooner than the program did.
  void endEarly() {
    const auto endsAfter = [&, whole = steps()](std::size_t count) {
      Program candidate = best_;
      Thread& thread = candidate.threads[thread_] = Thread(whole.begin(), whole.begin() + count);
      for (std::uint64_t array = 0; array < arraysPerThread; ++array)
        thread.push_back({.action = Action::read, .array = array, .bytes = UINT64_MAX});
      thread = repaired(thread);
      return thread.size() < steps().size() && keepIfFails(candidate);
    };
    for (std::size_t count = 0; count < steps().size() && !endsAfter(count);) count += 1 + count / 8;
  }

  void dropSteps() {
    for (std::size_t length = std::bit_ceil(steps().size()); length > 0; length /= 2) {
      for (std::size_t end = steps().size(); end > 0; end -= std::min(end, length > 2 ? length : 1)) {
        end = std::min(end, steps().size());
        change([&](Thread& thread) {
          thread.erase(thread.begin() + (end - std::min(end, length)), thread.begin() + end);
        });
      }
    }
  }

  // A plainer action in a step's place may need fewer steps around it.
  void replaceSteps() {
    for (std::size_t index = 0; index < steps().size(); ++index) {
      const Step old = steps()[index];
      if (old.action < Action::launch || old.action == Action::wait) continue;
      const auto tryInstead = [&](Action action, std::uint64_t kernel) {
        if (std::pair(action, kernel) >= std::pair(old.action, old.kernel)) return false;
        return change([&](Thread& thread) {
          Step& step = thread[index];
          step.action = action;
          step.kernel = kernel;
        });
      };
      bool isReplaced = tryInstead(Action::write, 0) || tryInstead(Action::read, 0);
      for (std::uint64_t kernel = 0; kernel < 4 && !isReplaced; ++kernel)
        isReplaced = tryInstead(Action::launch, kernel);
      // A launch that passes a wrong byte on to another array can as well change it in place.
      if (isReplaced || old.action != Action::launch || !kernels()[old.kernel].readsFrom) continue;
      change([&](Thread& thread) {
        thread.resize(index + 1);
        thread.back() = {
            .action = Action::launch, .array = old.from, .at = old.fromAt, .bytes = old.bytes, .kernel = 1};
        thread.push_back({.action = Action::read, .array = old.from, .at = old.fromAt, .bytes = old.bytes});
      });
    }
  }

  void mergeArrays() {
    for (std::uint64_t gone = 0; gone < arraysPerThread; ++gone) {
      const auto makesIt = [gone](const Step& step) {
        return step.action == Action::allocate && step.array == gone;
      };
      for (std::uint64_t kept = 0; kept < arraysPerThread; ++kept) {
        if (kept == gone || std::ranges::none_of(steps(), makesIt)) continue;
        change([&](Thread& thread) {
          std::erase_if(thread, makesIt);
          for (Step& step : thread) {
            if (step.array == gone) step.array = kept;
            if (step.from == gone) step.from = kept;
          }
        });
      }
    }
  }

  // For a fault that waits for a number of launches: one step repeats in another's place.
  void mergeLaunches() {
    for (std::size_t index = steps().size(); index-- > 0;) {
      const std::size_t first = std::ranges::find(steps(), Action::launch, &Step::action) - steps().begin();
      if (index <= first || steps()[index].action != Action::launch) continue;
      change([&](Thread& thread) {
        // A kernel that stores the pointers is a launch too.
        thread[first].times += thread[index].times + thread[index].way;
        thread.erase(thread.begin() + index);
      });
    }
  }

  // Steps that meet in an array must move together.
  void moveSpans() {
    for (std::uint64_t array = 0; array < arraysPerThread; ++array) {
      const auto forEachSpan = [array](Thread& thread, const std::function<void(std::uint64_t& at)>& visit) {
        for (Step& step : thread) {
          for (const Field& field : fieldsOf(step)) {
            if (field.value == &Step::at && step.array == array) visit(step.at);
            if (field.value == &Step::fromAt && step.from == array) visit(step.fromAt);
          }
        }
      };
      change([&](Thread& thread) { forEachSpan(thread, [](std::uint64_t& at) { at = 0; }); });
      std::uint64_t lowest = UINT64_MAX;
      Thread copy = steps();
      forEachSpan(copy, [&](std::uint64_t& at) { lowest = std::min(lowest, at); });
      if (lowest == UINT64_MAX) continue;
      reduce(lowest, [&](Thread& thread, std::uint64_t amount) {
        forEachSpan(thread, [&](std::uint64_t& at) { at -= std::min(at, amount); });
      });
    }
  }

  void simplifyStep(std::size_t index) {
    const std::size_t count = steps().size();
    for (const Field& field : fieldsOf(steps()[index])) {
      if (steps().size() != count) return;
      const auto member = field.value;
      const std::uint64_t simplest = Step{}.*member;
      if (member == &Step::array || member == &Step::from || member == &Step::kernel) continue;
      if (change([&](Thread& thread) { thread[index].*member = simplest; })) continue;
      if (member == &Step::seed || member == &Step::threads) continue;
      reduce(steps()[index].*member - simplest, [&](Thread& thread, std::uint64_t amount) {
        thread[index].*member -= std::min(amount, thread[index].*member);
      });
      if (member != &Step::bytes || steps().size() != count || steps()[index].action == Action::allocate)
        continue;
      reduce(steps()[index].bytes - 1, [&](Thread& thread, std::uint64_t amount) {
        Step& step = thread[index];
        if (amount >= step.bytes || (step.action == Action::launch && (amount % 4 != 0))) return;
        step.bytes -= amount;
        step.at += amount;
        step.fromAt += amount;
      });
    }
  }

  Program best_;
  const std::function<bool(const Program&)>& fails_;
  std::set<std::string> tried_;
  std::size_t thread_ = 0;
};

// In the order of their first use.
Thread withArraysRenamed(Thread thread) {
  std::vector<std::uint64_t> order;
  for (Step& step : thread) {
    for (const Field& field : fieldsOf(step)) {
      if (field.value != &Step::array && field.value != &Step::from) continue;
      if (std::ranges::count(order, step.*field.value) == 0) order.push_back(step.*field.value);
      step.*field.value = std::ranges::find(order, step.*field.value) - order.begin();
    }
  }
  return thread;
}

}  // namespace

Program shrunk(const Program& failing, const std::function<bool(const Program&)>& fails) {
  Program program = Shrinker(failing, fails).run();
  for (Thread& thread : program.threads) thread = withArraysRenamed(thread);
  return program;
}

}  // namespace adsm::check
