#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>

namespace adsm::runtime {

// "ns::scale<float>" for _ZN2ns5scaleIfEEvPT_.
std::string readableName(const std::string& symbol);

// The kernels of a trace. The names outlast their modules. Used under the runtime's lock.
class KernelNames {
 public:
  // Returns the readable name.
  const char* noteLaunch(const std::string& name) {
    auto*& entry = byLinkerName_[name];
    if (entry == nullptr) entry = &*launches_.try_emplace(readableName(name)).first;
    ++entry->second;
    return latest_ = entry->first.c_str();
  }
  const char* latest() const { return latest_; }
  std::uint64_t launchesOf(const char* readable) const {
    const auto found = launches_.find(readable);
    return found != launches_.end() ? found->second : 0;
  }

 private:
  std::map<std::string, std::uint64_t> launches_;
  std::unordered_map<std::string, std::pair<const std::string, std::uint64_t>*> byLinkerName_;
  const char* latest_ = "adsm's self-test";
};

}  // namespace adsm::runtime
