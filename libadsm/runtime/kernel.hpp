// One kernel of a module: its analysis, its plans, and its rewritten code on each device.
// Used under the runtime's lock.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "libadsm/partition/cost.hpp"
#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {

// A rewritten kernel on one device.
struct LoadedKernel {
  // The module's own copy of a __constant__ variable.
  struct Constant {
    Range home;
    CUdeviceptr copy = 0;
    std::optional<std::uint64_t> version;  // of the home's region, when the copy was made
  };

  CUfunction function = nullptr;
  std::vector<Constant> constants;
  transfer::Fence constantsReady;
  transfer::FenceSet launches;  // which may still read the constants
};

CUmodule loadPtx(const transfer::Device& device, const std::string& ptx, const std::string& kernel);

// A plan, as the directory and the devices take it.
struct PreparedLaunch {
  partition::LaunchPlan plan;
  // One for each part, with the device that it does run on; then one for each owner of each route.
  std::vector<memory::Claim> claims;
  RangeSet overwritten;
  bool outside = false;  // it has effects that the directory cannot order
  mutable transfer::Fence lastRun;
  mutable std::optional<std::size_t> acceptedSharedBytes;  // the driver has run it with so many
};

// The plans for one grid and one set of arguments, and what they rest on.
struct KnownLaunch {
  struct Question {
    Range range;
    std::vector<partition::Allocation> answer;
  };

  std::vector<partition::LaunchPlan> choices;
  partition::Habit habit;
  std::optional<std::size_t> chosen;
  PreparedLaunch prepared;                  // of the chosen one
  std::optional<PreparedLaunch> pipelined;  // the same in rounds, once that has been wanted
  bool fit = true;
  std::vector<Question> asked;
  std::vector<std::uint64_t> pointers;  // that the kernel follows
  std::uint64_t allocationEpoch = 0, textureEpoch = 0;
};

struct LaunchShape {
  ptx::Dim3 grid, block;
  partition::SplitMode mode = partition::SplitMode::automatic;
  bool cooperative = false;
  std::uint32_t devices = 0;  // the hint
  bool texturesArePortable = false;
};

class Kernel {
 public:
  Kernel(Module& module, std::string name) : module_(module), name_(std::move(name)) {}

  Module& module() const { return module_; }
  const std::string& name() const { return name_; }
  const ptx::ParameterLayout& parameters(Context& context);

  // The rest is for a kernel with PTX, once `parameters` has been called.
  const analysis::KernelAnalysis& analysis() const { return form_->analysis(); }
  bool communicates() const { return form_->traits().communicates; }
  // Valid until the next call.
  PreparedLaunch& plan(Context& context, const LaunchShape& shape, std::span<const std::byte> arguments);
  LoadedKernel& load(Context& context, const partition::Variant& wanted, int device);

  CUfunction onFirstDevice(Context& context);  // with or without PTX
  void setAttribute(Context& context, CUfunction_attribute attribute, int value);

  std::string strayPointer;  // describes an argument of its latest plan that no device can follow, if any

 private:
  struct Variant {
    partition::Variant what;
    partition::RewrittenKernel code;
    std::map<int, LoadedKernel> loaded;  // by device
  };

  void findInIr(Context& context);
  void findInDriver(Context& context);
  KnownLaunch makePlans(Context& context, const LaunchShape& shape, std::span<const std::byte> arguments,
                        std::optional<std::size_t> pipelined = std::nullopt);
  LoadedKernel loadOn(Context& context, const partition::RewrittenKernel& code, transfer::Device& device);

  Module& module_;
  std::string name_;
  std::optional<ptx::ParameterLayout> parameters_;
  std::uint32_t index_ = 0;
  CUfunction native_ = nullptr;
  std::optional<partition::KernelForm> form_;
  RangeSet constants_;
  RangeSet relevantArguments_;  // offsets of the bytes that a plan depends on
  std::unordered_map<std::string, KnownLaunch> plans_;
  std::string key_;  // of the latest launch, kept for its storage
  std::list<Variant> variants_;
  std::map<CUfunction_attribute, int> attributes_;
};

}  // namespace adsm::runtime
