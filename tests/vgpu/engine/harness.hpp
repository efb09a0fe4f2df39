// Runs kernels on the engine alone, with host memory as the device's.
#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <string>
#include <vector>

#include "libadsm/vgpu/engine/engine.hpp"

namespace adsm::vgpu::test {

// Not zero, so that an access that forgets it misses.
inline constexpr std::uint64_t displacement = 0x1230000000;

inline std::uint64_t deviceAddress(const volatile void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer) - displacement;
}

// A module, with memory for its variables.
class Loaded {
 public:
  explicit Loaded(const std::string& text);
  Kernel compile(const std::string& kernel, bool checking) const;

  // A pointer or a vector among the arguments is passed as its device address.
  template <typename... Arguments>
  std::optional<KernelFailure> run(const Kernel& kernel, Launch launch, Arguments&&... arguments) const {
    std::vector<std::byte> packed;
    (pack(packed, arguments), ...);
    launch.arguments = packed;
    launch.variables = addresses_;
    launch.displacement = displacement;
    return kernel.run(launch);
  }

 private:
  template <typename Value>
  static void pack(std::vector<std::byte>& packed, const Value& value) {
    if constexpr (requires { value.data(); }) {
      pack(packed, value.data());
    } else if constexpr (std::is_pointer_v<Value>) {
      pack(packed, deviceAddress(value));
    } else {
      packed.resize((packed.size() + alignof(Value) - 1) / alignof(Value) * alignof(Value) + sizeof value);
      std::memcpy(&packed[packed.size() - sizeof value], &value, sizeof value);
    }
  }

  std::shared_ptr<const ptx::Module> module_;
  std::vector<std::vector<std::uint8_t>> memory_;
  std::vector<std::uint64_t> addresses_;
};

// The PTX that the build made of a .cu file.
const Loaded& built(const std::string& name);

// A module whose kernel `k` has this body. It finds its one argument in %data, %tid.x in %t, and the address
// of the thread's own 32-bit word of the data in %mine. It has the registers %p, %h, %r and %d, each with 0
// to 9.
Loaded kernelOf(const std::string& body, const std::string& declarations = "");

inline Launch shape(std::uint32_t blocks, std::uint32_t threads) {
  return {.grid = {blocks}, .block = {threads}};
}

testing::AssertionResult succeeds(const std::optional<KernelFailure>& failure);
testing::AssertionResult failsWith(const std::optional<KernelFailure>& failure, KernelFailure::Kind kind,
                                   const std::string& words);

// For tests that run in both modes.
class EitherMode : public testing::TestWithParam<bool> {
 protected:
  static bool checking() { return GetParam(); }
};

#define RUN_IN_BOTH_MODES(Suite)                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Bool(), \
                           [](const auto& mode) { return mode.param ? "checking" : "fast"; })

}  // namespace adsm::vgpu::test
