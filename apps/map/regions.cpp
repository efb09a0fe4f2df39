#include "apps/map/regions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <span>

#include "apps/map/extract.hpp"
#include "apps/map/liveness.hpp"
#include "apps/map/preprocessed.hpp"
#include "apps/map/print_source.hpp"
#include "apps/map/privatise.hpp"
#include "apps/map/simplify.hpp"

namespace adsm::map {
namespace {

using Kind = Node::Kind;
using Run = std::span<const Node>;

// Even the run-time check would cost more than a nest this small.
constexpr long fewestIterations = 8;
constexpr int heavy = 100;  // a statement with a loop of its own
// Scheduling takes more than linear time in the number of statements.
constexpr std::size_t mostNestsTogether = 8;

bool isLoop(const Node& node) {
  return node.kind == Kind::forLoop || node.kind == Kind::whileLoop || node.kind == Kind::doLoop;
}

struct Outcome {
  std::optional<Refusal> refusal;
  bool ranOutOfTime = false;
  Region region;
  std::map<std::string, std::string> callees;
  std::vector<std::string> calleeOrder;
  std::string cuda, report;
};

void requireSomeSize(const Model& model) {
  for (const Statement& statement : model.statements) {
    const auto isShort = [&](const Loop* loop) {
      return hasFewerThan(loop->steps, (fewestIterations >> (statement.depth() - 1)) + 1);
    };
    if (weightOf(statement) > heavy || !std::ranges::all_of(statement.loops, isShort)) return;
  }
  throw Refusal{model.statements.empty() ? "has no effect" : "has too few iterations"};
}

class Finder {
 public:
  Finder(const Unit& unit, const MapOptions& options) : unit_(unit), options_(options) {}

  MappedUnit run() {
    for (const Function& function : unit_.functions) {
      function_ = &function;
      visit(function.body, options_.budget);
    }
    if (!mapped_.regions.empty()) mapped_.cuda.insert(0, cudaPrelude(mapped_.cuda));
    return std::move(mapped_);
  }

 private:
  void visit(const Node& node, double budget) {
    if (node.kind == Kind::forLoop) return visitRun({&node, 1}, budget);
    if (isLoop(node) && !(node.kind == Kind::doLoop && node[1].kind == Kind::constant && node[1].value == 0))
      tell(node, {"is not a for loop"});
    if (node.kind != Kind::block) return visitInside(node, budget);
    for (auto first = node.children.begin(); first != node.children.end();) {
      if (first->kind != Kind::forLoop) {
        visit(*first++, budget);
        continue;
      }
      // In a marked region, plain statements between loops go along, which spares the host a look at the
      // arrays.
      auto end = first + 1;
      for (std::size_t nests = 1, next = 1; first + next != node.children.end() && nests < mostNestsTogether;
           ++next) {
        const Node& statement = first[static_cast<long>(next)];
        const bool goesAlong = statement.kind == Kind::assignment && statement[0].kind != Kind::variable &&
                               isMarked(unit_.text, statement.at.begin);
        if (statement.kind != Kind::forLoop && !goesAlong) break;
        if (!goesAlong) {
          end = first + static_cast<long>(next) + 1;
          ++nests;
        }
      }
      visitRun({first, end}, budget);
      first = end;
    }
  }

  void visitInside(const Node& node, double budget) {
    if (unit_.text.compare(node.at.begin, 11, "#pragma omp") == 0)
      return tell(node, {"is an OpenMP construct"});
    for (const Node& child : node.children) visit(child, budget);
  }

  // Neighbours are mapped together if they can be: they may share kernels, and copies of static arrays.
  void visitRun(Run run, double budget) {
    Outcome whole = attempt(run, budget);
    if (!whole.refusal) return accept(std::move(whole));
    if (run.size() == 1) return passOver(run[0], whole, budget);

    std::vector<Outcome> alone;
    for (const Node& statement : run)
      alone.push_back(isLoop(statement) ? attempt({&statement, 1}, budget) : Outcome{Refusal{}});
    for (std::size_t first = 0; first < run.size();) {
      std::size_t end = first;
      while (end < run.size() && !alone[end].refusal) ++end;
      if (end - first > 1 && end - first < run.size() && !whole.ranOutOfTime) {
        if (Outcome together = attempt(run.subspan(first, end - first), budget); !together.refusal) {
          accept(std::move(together));
          first = end;
        }
      }
      for (; first < end; ++first) accept(std::move(alone[first]));
      if (first == run.size()) break;
      if (isLoop(run[first])) passOver(run[first], alone[first], budget);
      ++first;
    }
  }

  // Less time for what is inside, so that a deep nest takes a bounded time too.
  void passOver(const Node& loop, const Outcome& outcome, double budget) {
    tell(loop, *outcome.refusal);
    visitInside(loop, outcome.ranOutOfTime ? budget / 2 : budget);
  }

  void tell(const Node& loop, const Refusal& refusal) {
    const bool elsewhere = refusal.line != 0 && refusal.line != loop.at.line;
    mapped_.report += fmt::format("{}:{}: not mapped: it {}{}\n", loop.at.file, loop.at.line, refusal.reason,
                                  elsewhere ? fmt::format(" (line {})", refusal.line) : "");
  }

  void accept(Outcome outcome) {
    // libclang visits some expressions twice, and one may hold statements.
    if (!mapped_.regions.empty() && outcome.region.at.begin < mapped_.regions.back().at.end) return;
    for (const std::string& name : outcome.calleeOrder) {
      if (callees_.insert(name).second) mapped_.cuda += '\n' + outcome.callees.at(name);
    }
    mapped_.cuda += outcome.cuda;
    mapped_.report += outcome.report;
    mapped_.regions.push_back(std::move(outcome.region));
  }

  Outcome attempt(Run run, double budget) {
    if (!options_.obstacle.empty()) return {Refusal{options_.obstacle}};
    if (!function_->unreadable.empty()) return {Refusal{function_->unreadable}};
    // A file with many nests that are too hard must not take that many budgets.
    budget /= 1 + secondsLost_ / options_.budget / 2;
    const IslSession session(budget);
    try {
      return map(run);
    } catch (const Refusal& refusal) {
      return {refusal};
    } catch (const IslFailure&) {
      if (!session.isOutOfTime()) return {Refusal{"is too complex for isl"}};
      secondsLost_ += budget;
      return {
          Refusal{fmt::format("takes more than {:.2g} s to schedule; --budget SECONDS allows more", budget)},
          true};
    }
  }

  // From where the nest is, so that the same source gives the same names.
  std::string nameFor(const Location& at) {
    const auto [known, isNew] = regionNames_.try_emplace(at.begin);
    if (isNew) known->second = names_.take(fmt::format("{}_line{}", function_->name, at.line));
    return known->second;
  }

  Outcome map(Run run) {
    Outcome outcome{.region = {run.front().at}};
    Location& at = outcome.region.at;
    at.end = run.back().at.end;
    Model model;
    model.source = {.kind = Kind::block, .children = {run.begin(), run.end()}, .at = at};
    const Liveness isReadLater = [&](const Variable* variable, bool readsOldValue) {
      return isReadAfter(*function_, at, variable, readsOldValue);
    };
    simplify(model.source, isReadLater);
    extract(model, unit_, options_.arithmetic);
    privatise(model, isReadLater);
    requireSomeSize(model);
    const Mapping mapping = schedule(model);

    const std::string name = nameFor(at);
    std::vector<KernelText> kernels;
    for (const Kernel& kernel : mapping.kernels) {
      const std::string suffix =
          mapping.kernels.size() == 1 ? "" : fmt::format("_kernel{}", kernels.size() + 1);
      kernels.push_back(writeKernel(model, kernel, name + suffix, options_.arithmetic));
      outcome.cuda += fmt::format("\n// From line {} of {}\n{}", kernel.parts[0].statement->nodes[0]->at.line,
                                  stringLiteral(at.file), kernels.back().definition);
    }
    for (const Function* callee : model.callees)
      outcome.callees[outcome.calleeOrder.emplace_back(callee->name)] =
          writeCallee(model, *callee, options_.arithmetic);
    std::vector<const Variable*> counters;
    for (const Loop& loop : model.loops) {
      if (std::ranges::count(counters, loop.counter) == 0 && isReadLater(loop.counter, false))
        counters.push_back(loop.counter);
    }
    outcome.region.host = writeHost(model, mapping, kernels, counters, name);
    outcome.report = describe(run, mapping, kernels);
    return outcome;
  }

  static std::string describe(Run run, const Mapping& mapping, const std::vector<KernelText>& kernels) {
    std::string report;
    for (const Node& nest : run) {
      std::vector<std::string> own;
      for (std::size_t index = 0; index < kernels.size(); ++index) {
        const auto isInNest = [&](const Kernel::Part& part) {
          return nest.at.contains(part.statement->nodes[0]->at.begin);
        };
        if (std::ranges::any_of(mapping.kernels[index].parts, isInNest))
          own.push_back(fmt::format("{} ({})", kernels[index].variants[0].name, kernels[index].description));
      }
      if (isLoop(nest))
        report += fmt::format("{}:{}: mapped: {}\n", nest.at.file, nest.at.line,
                              own.empty() ? "it needs no kernel" : join(own));
    }
    return report;
  }

  const Unit& unit_;
  const MapOptions& options_;
  const Function* function_ = nullptr;
  double secondsLost_ = 0;
  MappedUnit mapped_;
  Names names_;
  std::map<unsigned, std::string> regionNames_;
  std::set<std::string> callees_;
};

}  // namespace

MappedUnit mapUnit(const Unit& unit, const MapOptions& options) {
  return Finder(unit, options).run();
}

std::string hostFunctions(const MappedUnit& mapped) {
  std::string text;
  for (const Region& region : mapped.regions) text += '\n' + region.host.definition;
  return text;
}

// No line of the program moves, so debuggers and sanitizers show the right ones.
std::string rewrite(const Unit& unit, const MappedUnit& mapped, const std::string& file,
                    const std::string& ptx) {
  const std::string& source = unit.text;
  // The first markers name the file and the folder, and must stay first.
  std::size_t copied = source.find('\n') + 1;
  if (const std::size_t end = source.find('\n', copied); source.compare(end - 3, 3, "//\"") == 0)
    copied = end + 1;
  const std::string marker = "\n# 1 \"<adsm map>\"\n";
  std::string text = source.substr(0, copied) + marker + hostPrelude();
  for (const Region& region : mapped.regions) text += region.host.prototype;
  text += source.substr(0, source.find('\n') + 1);

  const auto insertAt = [&](std::size_t position, const std::string& added) {
    text.append(source, copied, position - copied).append(added);
    copied = position;
  };
  for (const Region& region : mapped.regions) {
    insertAt(endOfPreviousToken(source, region.at.begin), region.host.before);
    insertAt(region.at.end, region.host.after);
  }
  insertAt(source.size(), marker + hostModule(file, ptx) + hostFunctions(mapped));
  return text;
}

}  // namespace adsm::map
