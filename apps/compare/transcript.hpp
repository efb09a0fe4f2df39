// What a run printed, in bounded memory, and how two runs' output differs.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace adsm::compare {

// The first and the last thousand lines. A digest stands for those between, and for the end of a long line.
using Transcript = std::vector<std::string>;

class Recorder {
 public:
  // Leaves out the lines that match one of these extended regular expressions. Throws if one is not valid.
  explicit Recorder(const std::vector<std::string>& ignored);
  ~Recorder();

  void add(std::string_view text);
  Transcript finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

using Place = std::pair<std::size_t, std::size_t>;  // a line, and a number in it; both from 0

// Where numbers differ, in lines that are otherwise alike.
std::set<Place> differingNumbers(const Transcript& one, const Transcript& other);

// Tells of the first line that differs, other than in the excused numbers; empty if there is none.
std::string firstDifference(const Transcript& actual, const Transcript& expected,
                            const std::set<Place>& excused);

}  // namespace adsm::compare
