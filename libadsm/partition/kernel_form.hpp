// A kernel as the planner sees it: its footprints, and what each of its accesses allows.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "libadsm/analysis/footprint.hpp"
#include "libadsm/partition/iterations.hpp"

namespace adsm::partition {

// How one private copy of an element is folded into another.
struct Combiner {
  // `store`: the other copy wins if it differs from the twin, which is the element before the launch.
  enum class Operation : std::uint8_t { store, add, min, max, bitAnd, bitOr, bitXor };

  Operation operation = Operation::store;
  ptx::Type type = ptx::Type::b8;
  auto operator<=>(const Combiner&) const = default;
};

struct AccessKind {
  bool signals = false;               // atomic, volatile or ordered: a thread may wait on it for another
  std::optional<Combiner> reduction;  // of an atomic whose order does not matter and whose result is unused
  unsigned storeBytes = 0;            // of a plain store; 0 for any other write
  unsigned elementBytes = 0;          // of those, how many a racing store cannot tear
  bool checkable = false;             // it can be given a RangeCheck
  bool routable = false;              // it can be sent to a peer's memory
};

// `module` must outlive it. Not for several threads at once.
class KernelForm {
 public:
  KernelForm(const ptx::Module& module, std::uint32_t kernel);

  const ptx::Module& module() const { return module_; }
  std::uint32_t kernel() const { return kernel_; }
  const analysis::KernelAnalysis& analysis() const { return analysis_; }
  const analysis::KernelTraits& traits() const { return analysis_.traits(); }
  AccessKind kindOf(ptx::Site site) const;
  std::optional<ptx::Site> fence() const { return fence_; }  // one that reaches past the thread block

  // The same kernel cut by iteration, or null if it cannot be. It is made at the first call.
  const KernelForm* byIteration() const;
  const IterationCut& iterationCut() const { return *cut_; }  // once `byIteration` has given a form

 private:
  const ptx::Module& module_;
  std::uint32_t kernel_;
  analysis::KernelAnalysis analysis_;
  std::optional<ptx::Site> fence_;
  std::vector<ptx::Site> discarded_;  // the atomics whose results nothing reads, sorted
  mutable bool triedCut_ = false;
  mutable std::optional<IterationCut> cut_;
  mutable std::unique_ptr<KernelForm> byIteration_;
};

}  // namespace adsm::partition
