// Runs rewritten kernels on the virtual GPUs' engine. The arena's own addresses lead nowhere, so an access
// that was not translated fails, and the window is elsewhere, so a translated address that leaks is seen.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>

#include "libadsm/partition/rewrite.hpp"
#include "libadsm/vgpu/engine/engine.hpp"

namespace adsm::test {

// An array in the arena: its address for kernels, and its elements for the test.
template <typename Element>
struct ArenaArray {
  std::uint64_t address;
  std::span<Element> elements;

  std::uint64_t at(std::ptrdiff_t index) const { return address + index * sizeof(Element); }
  partition::Bounds bounds() const { return {address, at(elements.size())}; }
  std::vector<Element> values() const { return {elements.begin(), elements.end()}; }
};

class WindowedDevice {
 public:
  struct Launch {
    std::string kernel;
    ptx::Dim3 grid, block;
    std::optional<partition::SubGrid> subGrid;  // if `grid` is only a box of a larger one
    // If there are any, each checkable access of the kernel must lie inside one of them.
    std::vector<partition::Bounds> bounds;
  };

  static constexpr std::uint64_t tag = 0x7A6;

  explicit WindowedDevice(ptx::Module module);

  template <typename Element>
  ArenaArray<Element> allocate(const std::vector<Element>& values) {
    const std::uint64_t address = reserve(values.size() * sizeof(Element));
    const std::span elements(reinterpret_cast<Element*>(inWindow(address)), values.size());
    std::ranges::copy(values, elements.begin());
    return {address, elements};
  }

  template <typename Element>
  ArenaArray<Element> variable(std::string_view name) {
    const std::uint32_t index = module_.findVariable(name).value();
    auto* const first = reinterpret_cast<Element*>(inWindow(homes_[index]));
    return {homes_[index], {first, module_.variables[index].size / sizeof(Element)}};
  }

  // Returns the message of the kernel's failure; an empty one if it ran to its end.
  std::string run(const Launch& launch, const auto&... arguments) {
    return runWith(launch, {std::as_bytes(std::span(&arguments, 1))...});
  }

  const partition::MissReport& missReport() const { return missReport_; }

 private:
  struct Loaded {
    partition::RewrittenKernel rewritten;
    std::shared_ptr<const ptx::Module> module;
    std::uint32_t function = 0;
    std::unique_ptr<vgpu::Kernel> kernel;
    std::vector<std::vector<std::byte>> storage;
    std::vector<std::uint64_t> addresses;
  };

  std::uint64_t reserve(std::uint64_t size);
  std::byte* inWindow(std::uint64_t address);
  Loaded& load(const Launch& launch);
  void fillEnvironmentAndConstants(Loaded& loaded);
  std::string runWith(const Launch& launch, const std::vector<std::span<const std::byte>>& arguments);

  ptx::Module module_;
  std::vector<std::byte> window_;
  std::uint64_t used_;
  std::vector<std::uint64_t> homes_;  // of the module's variables; 0 outside the arena
  std::map<std::pair<std::string, std::size_t>, Loaded> loaded_;
  partition::MissReport missReport_;
};

}  // namespace adsm::test
