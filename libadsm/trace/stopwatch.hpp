// Where the program's threads spend their time in adsm. Any thread may use all of it, in a signal handler
// too.
#pragma once

#include <cstdint>

namespace adsm::trace {

// Nanoseconds since the runtime started.
std::uint64_t now();
void startClock();

enum class Activity : std::uint8_t {
  fault,
  wait,  // counts only inside another: a service thread's waits hold no thread of the program up
  launch,
  call,
  none,
};

// Summed over threads.
std::uint64_t nanosecondsIn(Activity activity);

// Adds its lifetime to an activity, less that of the spans inside it, and to the timeline if it has a name or
// takes long.
class Span {
 public:
  explicit Span(Activity activity, const char* name = nullptr, std::uint64_t amount = 0);
  ~Span();
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

  void name(const char* name, bool showEvenIfBrief) {
    name_ = name;
    showEvenIfBrief_ = showEvenIfBrief;
  }

 private:
  Activity activity_;
  bool showEvenIfBrief_;
  const char* name_;
  std::uint64_t amount_;
  std::uint64_t start_ = 0, countedBefore_ = 0;
};

}  // namespace adsm::trace
