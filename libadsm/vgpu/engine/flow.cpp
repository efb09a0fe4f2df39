#include "libadsm/vgpu/engine/flow.hpp"

#include <algorithm>

namespace adsm::vgpu {
namespace {

using Indices = std::vector<std::uint32_t>;

Flow cut(const Scope& scope) {
  const ptx::Function& function = scope.function;
  std::vector<bool> isTarget(function.body.size() + 1);
  for (const ptx::Instruction& instruction : function.body) {
    for (const ptx::Operand& operand : instruction.operands) {
      if (operand.kind != ptx::Operand::Kind::label) continue;
      isTarget[function.labels[operand.index].position] = true;
      for (const ptx::Operand& target : function.labels[operand.index].targets) {
        if (target.kind == ptx::Operand::Kind::label) isTarget[function.labels[target.index].position] = true;
      }
    }
  }

  Flow flow{.pieces = std::vector<Piece>(1)};
  Indices pieceAt(isTarget.size());
  Indices branching;
  const auto append = [&](Statement statement) {
    if (!statement.text.empty()) flow.pieces.back().statements.push_back(std::move(statement));
  };
  const auto close = [&](Step step) {
    step.next = flow.pieces.size();
    flow.pieces.back().step = std::move(step);
    flow.pieces.emplace_back();
  };

  append(translateEntry(scope).statement);
  const ptx::Instruction lastReturn = ptx::makeInstruction("ret");
  for (std::size_t i = 0; i < isTarget.size(); ++i) {
    if (isTarget[i] && !flow.pieces.back().statements.empty()) {
      close({.target = static_cast<std::uint32_t>(flow.pieces.size())});
    }
    pieceAt[i] = flow.pieces.size() - 1;
    const ptx::Instruction& instruction = i < function.body.size() ? function.body[i] : lastReturn;
    Translation translation = translateInstruction(scope, instruction);
    flow.outgoingBytes = std::max(flow.outgoingBytes, translation.outgoingBytes);
    append(std::move(translation.statement));
    if (!translation.ending) continue;
    branching.push_back(pieceAt[i]);
    flow.pieces.back().condition = std::move(translation.condition);
    flow.pieces.back().shortcut = std::move(translation.shortcut);
    close(std::move(*translation.ending));
    append(std::move(translation.afterwards));
  }

  for (const std::uint32_t index : branching) {
    Step& step = flow.pieces[index].step;
    if (step.exit == Exit::branch) step.target = pieceAt[function.labels[step.target].position];
    for (std::uint32_t& target : step.targets) target = pieceAt[function.labels[target].position];
    // Nothing falls through these, so what follows them may be unreachable.
    const bool leaves = step.exit == Exit::branch || step.exit == Exit::indexedBranch ||
                        step.exit == Exit::return_ || step.exit == Exit::exit || step.exit == Exit::trap;
    if (leaves && flow.pieces[index].condition.text.empty()) step.next = noStep;
  }
  return flow;
}

Indices reversePostorder(const std::vector<Indices>& successors) {
  Indices order;
  std::vector<bool> seen(successors.size());
  std::vector<std::pair<std::uint32_t, std::size_t>> stack{{0, 0}};
  seen[0] = true;
  while (!stack.empty()) {
    auto& [piece, visited] = stack.back();
    if (visited == successors[piece].size()) {
      order.push_back(piece);
      stack.pop_back();
    } else if (const std::uint32_t next = successors[piece][visited++]; !seen[next]) {
      seen[next] = true;
      stack.emplace_back(next, 0);
    }
  }
  std::ranges::reverse(order);
  return order;
}

// The pieces that can be reached, sorted by the ranks of the heads of the loops that hold them, and then
// their own.
Indices orderPieces(std::vector<Piece>& pieces) {
  std::vector<Indices> successors;
  successors.reserve(pieces.size());
  for (const Piece& piece : pieces) successors.push_back(successorsOf(piece.step));
  Indices order = reversePostorder(successors);
  Indices rank(pieces.size());
  std::vector<Indices> predecessors(pieces.size());
  for (std::uint32_t i = 0; i < order.size(); ++i) {
    rank[order[i]] = i;
    for (const std::uint32_t next : successors[order[i]]) predecessors[next].push_back(order[i]);
  }

  std::vector<Indices> keys(pieces.size());
  for (const std::uint32_t head : order) {
    keys[head].push_back(rank[head]);
    for (Indices work = predecessors[head]; !work.empty();) {
      const std::uint32_t piece = work.back();
      work.pop_back();
      if (rank[piece] >= rank[head]) pieces[piece].inLoop = pieces[head].inLoop = true;
      if (rank[piece] <= rank[head] || (!keys[piece].empty() && keys[piece].back() == rank[head])) continue;
      keys[piece].push_back(rank[head]);
      work.insert(work.end(), predecessors[piece].begin(), predecessors[piece].end());
    }
  }
  std::ranges::sort(order, [&](std::uint32_t a, std::uint32_t b) { return keys[a] < keys[b]; });
  return order;
}

}  // namespace

std::vector<std::uint32_t> successorsOf(const Step& step) {
  Indices successors = step.targets;
  if (step.exit == Exit::branch) successors.push_back(step.target);
  if (step.next != noStep) successors.push_back(step.next);
  return successors;
}

void renumber(Step& step, const std::vector<std::uint32_t>& numbers) {
  for (std::uint32_t& target : step.targets) target = numbers[target];
  if (step.exit == Exit::branch) step.target = numbers[step.target];
  if (step.next != noStep) step.next = numbers[step.next];
}

Flow buildFlow(const Scope& scope) {
  Flow unordered = cut(scope);
  Flow flow{.outgoingBytes = unordered.outgoingBytes};
  Indices numbers(unordered.pieces.size());
  for (const std::uint32_t index : orderPieces(unordered.pieces)) {
    numbers[index] = flow.pieces.size();
    flow.pieces.push_back(std::move(unordered.pieces[index]));
  }
  for (Piece& piece : flow.pieces) renumber(piece.step, numbers);
  return flow;
}

}  // namespace adsm::vgpu
