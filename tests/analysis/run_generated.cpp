// run_generated PTX CASES: launches generated kernels through libadsm, as ADSM_ variables configure it, and
// compares `out` with what the unchanged kernel gave on one device. Exits with 1 if any differs.
//
// A line of CASES is a kernel, its grid, block and three numbers, and then, for each element that is not left
// as it was, its index and the two values that it may have.
#include <adsm/adsm.hpp>
#include <cstring>
#include <fstream>
#include <iostream>
#include <sstream>

#include "tests/analysis/generated.hpp"

namespace {

using namespace adsm::analysis;

bool runsRight(adsmModule_t module, const std::string& line, adsm::Vector<int>& out,
               const adsm::Vector<int>& in) {
  static const std::vector<int> initial = initialOut();
  std::istringstream words(line);
  std::string name;
  adsmDim3 grid{}, block{};
  int a = 0, b = 0, c = 0;
  words >> name >> grid.x >> grid.y >> grid.z >> block.x >> block.y >> block.z >> a >> b >> c;
  const std::string launch = line.substr(0, words.eof() ? line.size() : std::size_t(words.tellg()));

  std::memcpy(out.data(), initial.data(), initial.size() * sizeof(int));
  int* outArgument = out.data() + outOffsetOf(name);
  const int* inArgument = in.data();
  void* arguments[] = {&outArgument, &inArgument, &a, &b, &c};
  const void* kernel = nullptr;
  try {
    adsm::check(adsmModuleGetKernel(&kernel, module, name.c_str()));
    adsm::check(adsmLaunch(kernel, grid, block, arguments, 0, nullptr));
    adsm::sync();
  } catch (const adsm::Exception& failure) {
    std::cout << launch << ": " << failure.what() << '\n';
    return false;
  }

  std::vector<int> expected = initial;
  for (int index = 0, one = 0, other = 0; words >> index >> one >> other;)
    expected[index] = out[index] == other ? other : one;
  if (std::memcmp(out.data(), expected.data(), expected.size() * sizeof(int)) == 0) return true;
  const auto [got, wanted] = std::mismatch(out.begin(), out.end(), expected.begin());
  std::cout << launch << ": out[" << got - out.begin() << "] is " << *got << ", not " << *wanted << '\n';
  return false;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("usage: run_generated PTX CASES");
  adsmModule_t module = nullptr;
  adsm::check(adsmModuleLoad(&module, arguments[1]));
  const std::vector<int> numbers = initialIn();
  adsm::Vector<int> out(generatedElements), in(numbers.begin(), numbers.end());
  in[teamsAt] = firstTeam | secondTeam;

  int wrong = 0;
  std::ifstream cases(arguments[2]);
  for (std::string line; std::getline(cases, line);) wrong += !runsRight(module, line, out, in);
  adsmStats stats{.size = sizeof stats};
  adsm::check(adsmGetStats(&stats));
  std::cout << stats.launches << " launches, " << stats.splitLaunches << " split\n";
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 2;
}
