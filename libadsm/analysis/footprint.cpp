#include "libadsm/analysis/footprint.hpp"

#include "libadsm/analysis/evaluator.hpp"
#include "libadsm/analysis/projection.hpp"
#include "libadsm/analysis/provenance.hpp"
#include "libadsm/analysis/ranges.hpp"
#include "libadsm/analysis/relevance.hpp"
#include "libadsm/analysis/summary.hpp"

namespace adsm::analysis {
namespace {

constexpr std::int64_t footprintSteps = 200'000;
constexpr Wide widestRange = powerOfTwo(47);  // bytes; a wider one bounds nothing
constexpr double guessedIterations = 16;      // of a loop whose length depends on data

// The bytes that accesses of `size` bytes at the lattice's points, plus `base`, touch. Addresses wrap at
// 2^64.
StridedRange rangeOf(const Lattice& lattice, Wide base, unsigned size) {
  const Wide start = modulo(base + lattice.start, powerOfTwo(64));
  StridedRange range{static_cast<std::uint64_t>(start), size, {}};
  Wide span = size;
  for (const auto& [stride, count] : lattice.steps) {
    span += times(stride, count - 1);
    range.steps.push_back({static_cast<std::uint64_t>(stride), static_cast<std::uint64_t>(count)});
  }
  if (span > widestRange || start + span >= powerOfTwo(64)) throw TooHard("an address is not bounded");
  normalise(range);
  return range;
}

// One call of KernelAnalysis::footprint.
class Query {
 public:
  Query(const Summary& summary, const LaunchValues& launch, const Box& box)
      : budget_(footprintSteps), evaluator_(summary.graph, launch, box, budget_) {}

  // Fills in `may`, `must` and `loose`. `may` stays empty if no thread makes the access. Throws TooHard.
  void bound(const SymbolicAccess& symbolic, Access& access) {
    for (const Clause& reached : evaluator_.clausesOf(symbolic.condition)) {
      if (symbolic.effect.size == 0) throw TooHard("an access has no bounds");
      for (const Case& address : evaluator_.valueOf(symbolic.address)) {
        Clause clause = reached;
        if (!clause.add(address.when)) continue;
        for (const Lattice& lattice : latticesOf(address.form.terms, clause)) {
          const StridedRange range = rangeOf(lattice, address.form.constant, symbolic.effect.size);
          access.may.push_back(nestedSuperset(range));
          if (lattice.exact && symbolic.effect.overwrites) access.must.push_back(nestedSubset(range));
          access.loose = access.loose || evaluator_.algebra().isLoose(address.form.terms);
        }
      }
    }
    coalesce(access.may);
    coalesce(access.must);
  }

  double instructionsOf(const Work& work) {
    double count = work.instructions;
    for (NodeId iteration : work.iterations) count *= iterationsOf(iteration);
    return count;
  }

 private:
  struct Projection {
    Terms terms;
    Clause clause;
    std::vector<Lattice> lattices;
  };

  // Neighbouring accesses mostly differ by a constant.
  const std::vector<Lattice>& latticesOf(const Terms& terms, const Clause& clause) {
    constexpr std::size_t remembered = 64;
    budget_.spend();
    for (const Projection& known : std::span(projections_).last(std::min(projections_.size(), remembered))) {
      if (known.terms == terms && known.clause.certain == clause.certain &&
          known.clause.constraints == clause.constraints) {
        return known.lattices;
      }
    }
    projections_.push_back({terms, clause, project(evaluator_.algebra(), terms, clause, budget_)});
    return projections_.back().lattices;
  }

  double iterationsOf(NodeId iteration) {
    try {
      const Form& counter = evaluator_.valueOf(iteration).front().form;
      const Algebra& algebra = evaluator_.algebra();
      const auto count = static_cast<double>(algebra.boundsOf(counter).size());
      return algebra.isLoose(counter.terms) || count >= 0x1p30 ? std::min(count, guessedIterations) : count;
    } catch (const TooHard&) {
      return guessedIterations;
    }
  }

  Budget budget_;
  Evaluator evaluator_;
  std::vector<Projection> projections_;
};

}  // namespace

struct KernelAnalysis::State {
  std::uint32_t kernel = 0;
  KernelTraits traits;
  Summary summary;
  std::vector<NodeId> pointerNodes;
};

KernelAnalysis::KernelAnalysis(const ptx::Module& module, std::uint32_t kernel) {
  const ptx::Reach reach = ptx::reachOf(module, kernel);
  state_ = std::make_unique<State>(kernel, traitsOf(module, kernel, reach), summarise(module, kernel, reach));
  forgetTestsOnData(state_->summary);
  state_->pointerNodes = pointerNodes(state_->summary.graph, state_->summary.addresses());
  state_->traits.relevantArguments =
      relevantArgumentsOf(state_->summary, ptx::parameterLayout(module.functions[kernel]).size);
}

KernelAnalysis::~KernelAnalysis() = default;

const KernelTraits& KernelAnalysis::traits() const {
  return state_->traits;
}

Footprint KernelAnalysis::footprint(const LaunchValues& launch, const Box& box) const {
  Footprint footprint;
  for (int axis = 0; axis < 3; ++axis) {
    if (box.end[axis] <= box.begin[axis] || launch.block[axis] == 0) return footprint;
  }
  const Summary& summary = state_->summary;
  const Provenance provenance(summary.graph, state_->pointerNodes, launch);
  Query query(summary, launch, box);

  for (const SymbolicAccess& symbolic : summary.accesses) {
    if (provenance.isElsewhere(symbolic.address)) continue;
    Access access{.site = symbolic.site, .reads = symbolic.effect.reads, .writes = symbolic.effect.writes};
    if (symbolic.effect.size != 0) access.bases = provenance.basesOf(symbolic.address);
    const bool canBeChecked = !access.bases.empty() && symbolic.site.function == state_->kernel;
    try {
      query.bound(symbolic, access);
      if (access.may.empty()) continue;
      access.knowledge = Access::Knowledge::bounded;
      access.loose = access.loose && canBeChecked;
    } catch (const TooHard&) {
      access.knowledge = canBeChecked ? Access::Knowledge::unknownOffset : Access::Knowledge::unknownBase;
      access.loose = false;
      access.may.clear();
      access.must.clear();
      if (!canBeChecked) access.bases.clear();
    }
    footprint.accesses.push_back(std::move(access));
  }

  for (const Work& work : summary.work) footprint.instructions += query.instructionsOf(work);
  footprint.instructions *=
      static_cast<double>(box.extent().volume()) * static_cast<double>(launch.block.volume());
  return footprint;
}

}  // namespace adsm::analysis
