#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <utility>

namespace adsm::os {

// Whether the program, or a library loaded in it, refers to this symbol without defining it.
bool isImported(std::string_view symbol);
std::set<std::string_view> importsStartingWith(
    std::string_view prefix);  // valid while their objects are loaded

// Rebinds the imported functions of the program and its libraries, but for libc and the loader.
class ImportRedirector {
 public:
  using Targets = std::map<std::string_view, void*>;
  explicit ImportRedirector(Targets targets) : targets_(std::move(targets)) {}

  void update();  // any thread; it does nothing unless an object has been loaded since the last time

 private:
  const Targets targets_;
  std::uint64_t loads_ = 0;  // under the loader's lock
};

// Grows whenever a library is loaded. Quick enough to ask at every call.
unsigned long long librariesLoadedSoFar();

}  // namespace adsm::os
