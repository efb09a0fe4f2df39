#include "libadsm/analysis/footprint.hpp"

#include "libadsm/analysis/evaluator.hpp"
#include "libadsm/analysis/projection.hpp"
#include "libadsm/analysis/provenance.hpp"
#include "libadsm/analysis/ranges.hpp"
#include "libadsm/analysis/relevance.hpp"
#include "libadsm/analysis/summary.hpp"

namespace adsm::analysis {
namespace {

constexpr std::int64_t footprintSteps = 200'000, stepsPerRange = 8;
constexpr Wide widestRange = powerOfTwo(47);  // bytes; a wider one bounds nothing
constexpr double guessedIterations = 16;      // of a loop whose length depends on data

// The bytes that accesses of `size` bytes at the lattice's points, plus `base`, touch. Addresses wrap at
// 2^64.
std::optional<StridedRange> rangeOf(const Lattice& lattice, Wide base, unsigned size) {
  const Wide start = modulo(base + lattice.start, powerOfTwo(64));
  StridedRange range{static_cast<std::uint64_t>(start), size, {}};
  Wide span = size;
  for (const auto& [stride, count] : lattice.steps) {
    span += times(stride, count - 1);
    range.steps.push_back({static_cast<std::uint64_t>(stride), static_cast<std::uint64_t>(count)});
  }
  if (span > widestRange || start + span >= powerOfTwo(64)) return std::nullopt;
  normalise(range);
  return range;
}

// One call of KernelAnalysis::footprint.
class Query {
 public:
  Query(const Summary& summary, const Provenance& provenance, const LaunchValues& launch, const Box& box)
      : provenance_(provenance), budget_(footprintSteps), evaluator_(summary.graph, launch, box, budget_) {}

  // None if no thread makes the access. Only the kernel's own body can be given range checks.
  std::optional<Access> accessOf(const SymbolicAccess& symbolic, bool inKernel) {
    if (provenance_.isElsewhere(symbolic.address)) return std::nullopt;
    Access access{.site = symbolic.site, .reads = symbolic.effect.reads, .writes = symbolic.effect.writes};
    if (symbolic.effect.size != 0) access.bases = provenance_.basesOf(symbolic.address);
    const bool canBeChecked = inKernel && !access.bases.empty();
    if (auto bounded = bound(symbolic, access)) {
      bounded->loose = bounded->loose && canBeChecked;
      return bounded->may.empty() ? std::nullopt : std::move(bounded);
    }
    access.knowledge = canBeChecked ? Access::Knowledge::unknownOffset : Access::Knowledge::unknownBase;
    if (!canBeChecked) access.bases.clear();
    return access;
  }

  double iterationsOf(std::span<const NodeId> loops) {
    double count = 1;
    for (NodeId iteration : loops) count *= iterationsOf(iteration);
    return count;
  }

 private:
  struct Projection {
    Terms terms;
    Clause clause;
    std::vector<Lattice> lattices;
  };

  std::optional<Access> bound(const SymbolicAccess& symbolic, Access access) {
    if (budget_.exhausted()) return std::nullopt;
    try {
      for (const Clause& reached : evaluator_.clausesOf(symbolic.condition)) {
        if (symbolic.effect.size == 0) return std::nullopt;
        for (const Case& address : evaluator_.valueOf(symbolic.address)) {
          if (isElsewhere(address.form) && provenance_.isOnePointer(symbolic.address)) continue;
          Clause clause = reached;
          if (clause.add(address.when) && !addRanges(access, symbolic.effect, address.form, clause))
            return std::nullopt;
        }
      }
    } catch (const TooHard&) {
      return std::nullopt;
    }
    access.knowledge = Access::Knowledge::bounded;
    coalesce(access.may);
    coalesce(access.must);
    return access;
  }

  // False if the address is not bounded.
  bool addRanges(Access& access, const MemoryEffect& effect, const Form& address, const Clause& clause) {
    if (isPlainlyUnbounded(address, clause)) return false;
    for (const Lattice& lattice : latticesOf(address.terms, clause)) {
      budget_.spend(stepsPerRange);
      const auto range = rangeOf(lattice, address.constant, effect.size);
      if (!range) return false;
      access.may.push_back(nestedSuperset(*range));
      if (lattice.exact && effect.overwrites) access.must.push_back(nestedSubset(*range));
      access.loose = access.loose || evaluator_.algebra().isLoose(address.terms);
    }
    return true;
  }

  // Saves projecting an address that has a loaded pointer, say, in it.
  bool isPlainlyUnbounded(const Form& address, const Clause& clause) {
    const Algebra& algebra = evaluator_.algebra();
    return std::ranges::any_of(address.terms, [&](const Term& term) {
      const auto bounds = [&](const Constraint& constraint) {
        return std::ranges::count(algebra.sumOf(constraint), term.symbol, &Term::symbol) != 0;
      };
      const Symbol& symbol = algebra[term.symbol];
      return symbol.opaque && symbol.divisor == 0 && symbol.range.size() > widestRange &&
             std::ranges::none_of(clause.constraints, bounds);
    });
  }

  bool isElsewhere(const Form& address) {
    Wide pointers = 0;
    for (const Term& term : address.terms)
      pointers += evaluator_.algebra()[term.symbol].elsewhere ? term.factor : 0;
    return pointers == 1;
  }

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
    if (budget_.exhausted()) return guessedIterations;
    try {
      const Form& counter = evaluator_.valueOf(iteration).front().form;
      const Algebra& algebra = evaluator_.algebra();
      const auto count = static_cast<double>(algebra.boundsOf(counter).size());
      return algebra.isLoose(counter.terms) || count >= 0x1p30 ? std::min(count, guessedIterations) : count;
    } catch (const TooHard&) {
      return guessedIterations;
    }
  }

  const Provenance& provenance_;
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
  Query query(summary, provenance, launch, box);
  const double threads =
      static_cast<double>(box.extent().volume()) * static_cast<double>(launch.block.volume());
  for (const SymbolicAccess& symbolic : summary.accesses) {
    auto access = query.accessOf(symbolic, symbolic.site.function == state_->kernel);
    if (!access) continue;
    const std::span loops(summary.work[symbolic.work].iterations);
    access->executions = threads * query.iterationsOf(loops);
    if (!loops.empty()) access->outerIterations = query.iterationsOf(loops.last(1));
    footprint.accesses.push_back(std::move(*access));
  }
  for (const Work& work : summary.work)
    footprint.instructions += threads * work.instructions * query.iterationsOf(work.iterations);
  return footprint;
}

}  // namespace adsm::analysis
