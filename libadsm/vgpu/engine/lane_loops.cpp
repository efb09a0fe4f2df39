#include "libadsm/vgpu/engine/lane_loops.hpp"

#include <algorithm>
#include <set>

namespace adsm::vgpu {
namespace {

using Registers = std::set<std::uint32_t>;

struct Loop {
  std::vector<const Statement*> statements;
  Effect effect = Effect::none;
  Registers inputs, outputs;

  void add(const Statement& statement) {
    statements.push_back(&statement);
    effect = std::max(effect, statement.effect);
    for (const std::uint32_t index : statement.reads) {
      if (!outputs.contains(index)) inputs.insert(index);
    }
    outputs.insert(statement.writes.begin(), statement.writes.end());
  }
};

std::vector<Loop> groupIntoLoops(const std::vector<Statement>& statements) {
  std::vector<Loop> loops;
  for (const Statement& statement : statements) {
    if (loops.empty() || (std::max(loops.back().effect, statement.effect) == Effect::ordered &&
                          std::min(loops.back().effect, statement.effect) >= Effect::memory)) {
      loops.emplace_back();
    }
    loops.back().add(statement);
  }
  return loops;
}

}  // namespace

FunctionCode writeLaneLoops(const Scope& scope, Flow flow) {
  FunctionCode code;
  std::vector<std::vector<Loop>> loops;
  std::vector<std::string> rows(scope.registerCount());
  const auto typeOf = [&](std::uint32_t index) { return unsignedType(scope.registerBytes(index)); };
  for (Piece& piece : flow.pieces) {
    if (piece.guard) {
      piece.statements.push_back(
          {.text = fill("taken |= ($0 & 1) << lane; ", {registerName(piece.guard->index)}),
           .reads = {piece.guard->index}});
    }
    for (const Loop& loop : loops.emplace_back(groupIntoLoops(piece.statements))) {
      for (const std::uint32_t index : loop.inputs) {
        if (!rows[index].empty()) continue;
        rows[index] = fill("ROW($0, $1)[lane]", {typeOf(index), std::to_string(code.rowBytes)});
        code.rowBytes += adsmLanes * scope.registerBytes(index);
      }
    }
  }
  for (std::size_t i = 0; i < loops.size(); ++i) {
    const Piece& piece = flow.pieces[i];
    std::string& body = code.bodies.emplace_back();
    if (loops[i].empty()) continue;
    std::set<std::string> invariants;
    for (const Statement& statement : piece.statements) {
      invariants.insert(statement.invariants.begin(), statement.invariants.end());
    }
    for (const std::string& invariant : invariants) body += invariant + "\n";
    body += "u32 taken = 0;\n";
    for (const Loop& loop : loops[i]) {
      body += "ACTIVE_LANES {\n";
      for (const std::uint32_t index : loop.inputs) {
        body += fill("$0 $1 = $2;\n", {typeOf(index), registerName(index), rows[index]});
      }
      for (const std::uint32_t index : loop.outputs) {
        if (!loop.inputs.contains(index)) body += fill("$0 $1;\n", {typeOf(index), registerName(index)});
      }
      for (const Statement* statement : loop.statements) body += statement->text + "\n";
      for (const std::uint32_t index : loop.outputs) {
        if (!rows[index].empty()) body += fill("$0 = $1;\n", {rows[index], registerName(index)});
      }
      body += "}\n";
    }
    body += !piece.guard           ? "return mask;\n"
            : piece.guard->negated ? "return mask & ~taken;\n"
                                   : "return taken;\n";
  }
  return code;
}

}  // namespace adsm::vgpu
