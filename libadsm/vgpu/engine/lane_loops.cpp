#include "libadsm/vgpu/engine/lane_loops.hpp"

#include <algorithm>

#include "libadsm/vgpu/engine/counting.hpp"
#include "libadsm/vgpu/engine/dense_loop.hpp"

namespace adsm::vgpu {
namespace {

// Dense loops about double the time to compile, which a function longer than this cannot afford.
constexpr std::size_t maxDenseInstructions = 2000;

// Between statements that do not vectorise, fewer than this are not worth a loop of their own. An access to
// global memory, or the test of a branch, counts for more.
constexpr std::size_t minVectorRun = 8;
constexpr std::size_t heavyStatement = 6;

// In a scalar loop that is no longer than this, finding the next lane is much of the work.
constexpr std::size_t maxUnrolledStatements = 3;

std::vector<std::uint32_t> countEach(const Scope& scope, const Flow& flow,
                                     std::vector<std::uint32_t> Statement::* registers) {
  std::vector<std::uint32_t> counts(scope.registerCount());
  for (const Piece& piece : flow.pieces) {
    for (const std::uint32_t index : piece.condition.*registers) ++counts[index];
    for (const Statement& statement : piece.statements) {
      for (const std::uint32_t index : statement.*registers) ++counts[index];
    }
  }
  return counts;
}

void removeUnused(const Scope& scope, Flow& flow) {
  const std::vector<std::uint32_t> reads = countEach(scope, flow, &Statement::reads);
  for (Piece& piece : flow.pieces) {
    std::erase_if(piece.statements, [&](const Statement& statement) {
      return statement.effect == Effect::none &&
             std::ranges::none_of(statement.writes, [&](std::uint32_t index) { return reads[index] != 0; });
    });
  }
}

// A register that is set in one place, from what the whole thread block shares, can be set before it starts.
std::vector<Statement> takeUniformStatements(const Scope& scope, Flow& flow, RegisterFile& registers) {
  const std::vector<std::uint32_t> writes = countEach(scope, flow, &Statement::writes);
  const auto isUniform = [&](const Statement& statement) {
    return statement.effect == Effect::none && !statement.varies &&
           std::ranges::all_of(statement.reads, [&](std::uint32_t i) { return registers.isUniform(i); }) &&
           std::ranges::all_of(statement.writes, [&](std::uint32_t i) {
             return writes[i] == 1 && scope.registerBytes(i) <= 8;
           });
  };
  std::vector<Statement> taken;
  for (Piece& piece : flow.pieces) {
    std::vector<Statement> kept;
    for (Statement& statement : piece.statements) {
      const bool uniform = isUniform(statement);
      for (const std::uint32_t index : statement.writes) {
        if (uniform) registers.makeUniform(index);
      }
      (uniform ? taken : kept).push_back(std::move(statement));
    }
    piece.statements = std::move(kept);
  }
  return taken;
}

bool breaksLockStep(const Loop& loop, const Statement& next) {
  return next.effect != Effect::none && std::ranges::any_of(loop.statements, [&](const Statement* earlier) {
           return earlier->effect != Effect::none &&
                  std::max(earlier->effect, next.effect) == Effect::ordered;
         });
}

// A compiler that is told that lanes are independent may reorder one lane's accesses, unless it sees their
// addresses.
bool mayFollowStore(const Loop& loop, const Statement& next) {
  if (!next.access) return false;
  const auto& [space, writes, base] = *next.access;
  bool sameBase = writes && base;
  for (auto earlier = loop.statements.rbegin(); earlier != loop.statements.rend(); ++earlier) {
    sameBase = sameBase && std::ranges::count((*earlier)->writes, *base) == 0;
    const std::optional<Access>& store = (*earlier)->access;
    if (!store || !store->writes || (sameBase && store->base == base)) continue;
    if (store->space == space || store->space == ptx::Space::generic || space == ptx::Space::generic)
      return true;
  }
  return false;
}

class StepWriter {
 public:
  StepWriter(const Scope& scope, const Flow& flow, RegisterFile& registers)
      : scope_(scope),
        registers_(registers),
        dense_(!scope.checking && scope.function.body.size() <= maxDenseInstructions) {
    if (dense_) strides_ = guessStrides(scope, flow);
  }

  std::vector<Loop> group(const Piece& piece) const {
    const std::vector<bool> inVector = chooseVectorRuns(piece);
    std::vector<Loop> loops;
    for (std::size_t i = 0; i < piece.statements.size(); ++i) {
      const Statement& statement = piece.statements[i];
      if (i == 0 || inVector[i] != inVector[i - 1] || breaksLockStep(loops.back(), statement) ||
          (inVector[i] && mayFollowStore(loops.back(), statement))) {
        loops.emplace_back().mayBeDense = inVector[i];
      }
      loops.back().add(statement);
    }
    if (!piece.condition.text.empty() && !isUniform(piece.condition)) {
      if (loops.empty()) loops.emplace_back().mayBeDense = dense_;
      loops.back().condition = &piece.condition;
      loops.back().noteReads(piece.condition);
    }
    return loops;
  }

  std::string write(const Piece& piece, const std::vector<Loop>& loops, const std::string& onwards) {
    const std::string& condition = piece.condition.text;
    if (loops.empty() && condition.empty()) return "";
    std::string body = declareInvariants(piece) + "u32 taken = 0, left;\n";
    if (scope_.counting) body += writeCounting(piece);
    for (const Loop& loop : loops) {
      body += "left = mask;\n";
      if (loop.mayBeDense) body += writeDenseLoop(scope_, registers_, loop, strides_, piece.inLoop);
      if (dense_ && piece.inLoop && !loop.mayBeDense && loop.statements.size() <= maxUnrolledStatements) {
        body += "if (left == ~0u) FOR_ALL_LANES { " + writeStatements(loop) + "} else\n";
      }
      body += "FOR_LANES(left) { " + writeStatements(loop) + "}\n";
    }
    body += fill(condition.empty()            ? "taken = mask;\n"
                 : isUniform(piece.condition) ? "taken = $0 ? mask : 0;\n"
                                              : "",
                 {condition});
    if (dense_ && !onwards.empty()) body += "if (mask == ~0u) {\n" + onwards + "}\n";
    return body + "return taken;\n";
  }

  std::string writePreamble(const std::vector<Statement>& statements) const {
    if (statements.empty()) return "";
    Loop once;
    for (const Statement& statement : statements) once.add(statement);
    return joinInvariants(statements) + writeStatements(once) + "return 0;\n";
  }

 private:
  bool isUniform(const Statement& condition) const {
    return std::ranges::all_of(condition.reads,
                               [&](std::uint32_t index) { return registers_.isUniform(index); });
  }

  std::vector<bool> chooseVectorRuns(const Piece& piece) const {
    const std::vector<Statement>& statements = piece.statements;
    std::vector<bool> inVector(statements.size());
    for (std::size_t begin = 0, end = 0; dense_ && begin < statements.size(); begin = ++end) {
      std::size_t weight = 0;
      for (; end < statements.size() && vectorises(scope_, statements[end], strides_); ++end) {
        weight += statements[end].usesGlobalMemory && piece.inLoop ? heavyStatement : 1;
      }
      if (end == statements.size() && !piece.condition.text.empty()) weight += heavyStatement;
      if (weight >= minVectorRun || end - begin == statements.size()) {
        std::fill(inVector.begin() + begin, inVector.begin() + end, true);
      }
    }
    return inVector;
  }

  static std::string joinInvariants(const std::vector<Statement>& statements) {
    std::set<std::string_view> invariants;
    for (const Statement& statement : statements) {
      invariants.insert(statement.invariants.begin(), statement.invariants.end());
    }
    std::string text;
    for (const std::string_view invariant : invariants) text.append(invariant).append("\n");
    return text;
  }

  std::string declareInvariants(const Piece& piece) const {
    RegisterSet reads(piece.condition.reads.begin(), piece.condition.reads.end());
    for (const Statement& statement : piece.statements)
      reads.insert(statement.reads.begin(), statement.reads.end());
    std::string text = joinInvariants(piece.statements);
    for (const std::uint32_t index : reads) {
      if (!registers_.isUniform(index)) continue;
      text += fill("const $0 $1 = $2;\n",
                   {registers_.typeOf(index), registerName(index), registers_.homeOf(index)});
    }
    return text;
  }

  std::string writeStatements(const Loop& loop) const {
    std::string text = registers_.load(loop);
    for (const Statement* statement : loop.statements) text += statement->text + "\n";
    if (loop.condition != nullptr) text += fill("taken |= ($0 & 1) << lane;\n", {loop.condition->text});
    return text + registers_.store(loop);
  }

  const Scope& scope_;
  RegisterFile& registers_;
  bool dense_;
  std::vector<Stride> strides_;
};

// A whole warp has no other path to wait for, so it needs the scheduler only to go back, or to see that it
// polls.
std::string writeWaysOnwards(const Flow& flow, std::uint32_t from, const std::vector<std::string>& names) {
  const Piece& piece = flow.pieces[from];
  const auto codeOf = [&](std::uint32_t index) { return names[index].empty() ? "emptyStep" : names[index]; };
  const auto go = [&](std::uint32_t to, const std::string& way) {
    const bool isOpen =
        to != noStep && to > from && std::ranges::none_of(flow.pieces[to].statements, &Statement::polling);
    return isOpen ? fill("$0 GO_ON($1, $2);\n", {way, codeOf(to), std::to_string(to - from)}) : "";
  };
  if (!piece.shortcut.empty()) return go(piece.step.next, piece.shortcut);
  if (piece.condition.text.empty()) return piece.step.exit == Exit::branch ? go(piece.step.target, "") : "";
  std::string ways = go(piece.step.next, "if (taken == 0)");
  if (piece.step.exit != Exit::branch) return ways;
  // Lanes that part only to skip one step meet again at once.
  const Piece& skipped = flow.pieces[piece.step.next];
  const bool rejoins = !ways.empty() && skipped.condition.text.empty() && skipped.step.exit == Exit::branch &&
                       skipped.step.target == piece.step.target;
  return ways + go(piece.step.target, rejoins ? fill("if (taken != mask) $0(warp, rows, ~taken, frame);",
                                                     {codeOf(piece.step.next)})
                                              : "if (taken == mask)");
}

}  // namespace

FunctionCode writeLaneLoops(const Scope& scope, Flow flow, const Definer& define) {
  removeUnused(scope, flow);
  RegisterFile registers(scope);
  std::vector<Statement> preamble;
  if (scope.function.isKernel) preamble = takeUniformStatements(scope, flow, registers);

  StepWriter writer(scope, flow, registers);
  std::vector<std::vector<Loop>> loops;
  for (const Piece& piece : flow.pieces) {
    for (const Loop& loop : loops.emplace_back(writer.group(piece))) registers.giveRows(loop);
  }
  FunctionCode code{std::vector<std::string>(loops.size()), define(writer.writePreamble(preamble)),
                    registers.uniforms()};
  for (std::uint32_t i = loops.size(); i-- != 0;) {
    code.steps[i] = define(writer.write(flow.pieces[i], loops[i], writeWaysOnwards(flow, i, code.steps)));
  }
  code.rowBytes = registers.rowBytes();
  return code;
}

}  // namespace adsm::vgpu
