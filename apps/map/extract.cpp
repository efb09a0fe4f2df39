#include "apps/map/extract.hpp"

#include <algorithm>

#include "apps/map/accesses.hpp"
#include "apps/map/reductions.hpp"

#include "apps/map/subscripts.hpp"

namespace adsm::map {
namespace {

using Kind = Node::Kind;

class Extractor {
 public:
  Extractor(Model& model, const Unit& unit, const Arithmetic& arithmetic)
      : model_(model), arithmetic_(arithmetic), reader_(model, arithmetic), scanner_(model, unit, reader_) {}

  void run() {
    visitBlock(model_.source, {{}, universe(0)});
    for (int index = 0; index < std::ssize(model_.arrays); ++index) {
      std::vector<RawAccess*> uses;
      for (std::vector<RawAccess>& accesses : raw_) {
        for (RawAccess& raw : accesses) {
          if (raw.access.array == index) uses.push_back(&raw);
        }
      }
      Array& array = model_.arrays[index];
      const auto local = scanner_.localArrays().find(array.variable);
      if (local != scanner_.localArrays().end()) {
        array.storage = Array::Storage::temporary;
        array.privateAxes = local->second;
      }
      assignSubscripts(array, uses, reader_);
      for (RawAccess* raw : uses) prependCounters(raw->access, array.privateAxes);
    }
    for (std::size_t index = 0; index < raw_.size(); ++index) {
      Statement& statement = model_.statements[index];
      for (RawAccess& raw : raw_[index]) statement.accesses.push_back(std::move(raw.access));
      markReductions(statement, arithmetic_);
    }
  }

 private:
  // Statements that pass a scalar along are kept together, so that it can stay in a register.
  void addRun(std::vector<const Node*>& run, const Scope& scope) {
    for (auto first = run.begin(); first != run.end();) {
      auto last = first;
      for (auto member = first; member <= last; ++member) {
        (*member)->forEach([&](const Node& node) {
          const Variable* written = node.writtenVariable();
          for (auto later = last + 1; written != nullptr && written->type.isNumber() && later != run.end();
               ++later) {
            if ((*later)->mentions(written)) last = later;
          }
        });
      }
      addStatement({first, last + 1}, scope);
      first = last + 1;
    }
    run.clear();
  }

  void addStatement(const std::vector<const Node*>& nodes, const Scope& scope) {
    raw_.push_back(scanner_.scan(nodes, scope));
    std::vector<int> position = loops_.empty() ? std::vector<int>() : loops_.back()->position;
    position.push_back(++ordinal_);
    model_.statements.push_back({"S" + std::to_string(ordinal_), nodes, loops_, position, scope.where});
  }

  void visitBlock(const Node& block, const Scope& scope) {
    std::vector<const Node*> run;
    visitStatements(block, scope, run);
    addRun(run, scope);
  }

  void visitStatements(const Node& block, const Scope& scope, std::vector<const Node*>& run) {
    for (const Node& node : block.children) {
      if (node.kind == Kind::block) {
        visitStatements(node, scope, run);
      } else if (node.kind == Kind::forLoop) {
        visitLoop(node, scope, run);
      } else if (const std::optional<Set> where =
                     node.kind == Kind::ifElse ? reader_.condition(node[0], scope) : std::nullopt) {
        addRun(run, scope);
        visitBlock(node[1], {scope.counters, *where});
        if (node.children.size() == 3) visitBlock(node[2], {scope.counters, scope.where - *where});
      } else if (node.kind != Kind::empty) {
        run.push_back(&node);
      }
    }
  }

  void visitLoop(const Node& node, const Scope& scope, std::vector<const Node*>& run) {
    Header header;
    try {
      header = reader_.header(node, scope, false);
    } catch (const Refusal&) {
      if (loops_.empty()) throw;
      return run.push_back(&node);
    }
    addRun(run, scope);
    std::vector<int> position = loops_.empty() ? std::vector<int>() : loops_.back()->position;
    position.push_back(++ordinal_);
    loops_.push_back(&model_.loops.emplace_back(
        Loop{header.body.counters.back(), node.at.line, header.step, position, header.steps, header.exits}));
    visitBlock(node[3], header.body);
    loops_.pop_back();
  }

  Model& model_;
  Arithmetic arithmetic_;
  AffineReader reader_;
  AccessScanner scanner_;
  std::vector<std::vector<RawAccess>> raw_;  // for each statement
  std::vector<const Loop*> loops_;
  int ordinal_ = 0;
};

}  // namespace

void extract(Model& model, const Unit& unit, const Arithmetic& arithmetic) {
  Extractor(model, unit, arithmetic).run();
  std::erase_if(model.statements, [](const Statement& statement) { return isEmpty(statement.domain); });
  const auto neverRuns = [&](const Statement& statement) {
    return isSubset(parametersOf(statement.domain) & contextOf(model), model.invalid);
  };
  if (std::ranges::any_of(model.statements, neverRuns)) throw Refusal{"has an index that wraps around"};
}

}  // namespace adsm::map
