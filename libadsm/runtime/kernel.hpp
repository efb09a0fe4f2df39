// One kernel of a module: its analysis, its plans, and its rewritten code on each device.
// Used under the runtime's lock.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "libadsm/analysis/footprint.hpp"
#include "libadsm/partition/plan.hpp"
#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {

// "ns::scale<float>" for _ZN2ns5scaleIfEEvPT_.
std::string readableName(const std::string& symbol);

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

// A plan, as the directory and the devices take it.
struct PreparedLaunch {
  partition::LaunchPlan plan;
  std::vector<memory::Claim> claims;       // one for each part
  bool firstDeviceOnly = false;            // it uses what only that device has
  bool outside = false;                    // it has effects that the directory cannot order
  std::optional<std::uint64_t> heapEpoch;  // if the plan depends on what is allocated
  std::uint64_t textureEpoch = 0;
  mutable transfer::Fence lastRun;
};

struct LaunchShape {
  ptx::Dim3 grid, block;
  partition::SplitMode mode = partition::SplitMode::automatic;
};

class Kernel {
 public:
  Kernel(Module& module, std::string name) : module_(module), name_(std::move(name)) {}

  Module& module() const { return module_; }
  const std::string& name() const { return name_; }
  const ptx::ParameterLayout& parameters(Context& context);

  // The rest is for a kernel with PTX, once `parameters` has been called.
  const analysis::KernelAnalysis& analysis() const { return *analysis_; }
  bool communicates() const { return analysis_->traits().communicates; }
  // Valid until the next call.
  PreparedLaunch& plan(Context& context, const LaunchShape& shape, std::span<const std::byte> arguments);
  LoadedKernel& load(Context& context, const std::vector<partition::RangeCheck>& checks, int device);

  CUfunction onFirstDevice(Context& context);  // with or without PTX
  void setAttribute(Context& context, CUfunction_attribute attribute, int value);

  std::string strayPointer;  // describes an argument of its latest plan that no device can follow, if any

 private:
  struct Variant {
    std::vector<partition::RangeCheck> checks;
    partition::RewrittenKernel code;
    std::map<int, LoadedKernel> loaded;  // by device
  };

  void findInIr(Context& context);
  void findInDriver(Context& context);
  PreparedLaunch makePlan(Context& context, const LaunchShape& shape, std::span<const std::byte> arguments);
  analysis::Footprint footprint(const Context& context, const analysis::LaunchValues& values,
                                const analysis::Box& box) const;
  LoadedKernel loadOn(Context& context, const partition::RewrittenKernel& code, transfer::Device& device);

  Module& module_;
  std::string name_;
  std::optional<ptx::ParameterLayout> parameters_;
  std::uint32_t index_ = 0;
  CUfunction native_ = nullptr;
  std::unique_ptr<analysis::KernelAnalysis> analysis_;
  RangeSet constants_;
  std::unordered_map<std::string, PreparedLaunch> plans_;
  std::list<Variant> variants_;
  std::map<CUfunction_attribute, int> attributes_;
};

}  // namespace adsm::runtime
