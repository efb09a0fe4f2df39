#include "libadsm/partition/iterations.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "libadsm/analysis/effects.hpp"
#include "libadsm/analysis/flow.hpp"
#include "libadsm/partition/rewrite/editor.hpp"

namespace adsm::partition {
namespace {

using analysis::Block;
using analysis::BlockId;
using analysis::Flow;
using analysis::Place;
using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using ptx::Space;

// Whether its result follows from its operands alone, and it does nothing else.
bool isPure(const Instruction& instruction) {
  using enum Opcode;
  static const std::set<Opcode> pure{abs,   add,  and_, bfe,   bfi,  bfind, bmsk, brev, clz, cnot, copysign,
                                     cos,   cvt,  cvta, div,   dp2a, dp4a,  ex2,  fma,  lg2, lop3, mad,
                                     mad24, max,  min,  mov,   mul,  mul24, neg,  not_, or_, popc, prmt,
                                     rcp,   rem,  sad,  rsqrt, selp, set,   setp, shf,  shl, shr,  sin,
                                     slct,  sqrt, sub,  szext, tanh, testp, xor_};
  const auto readsTime = [](const Operand& operand) {
    return operand.kind == Operand::Kind::special &&
           (operand.name.starts_with("%clock") || operand.name.starts_with("%globaltimer"));
  };
  if (instruction.opcode == ld)
    return instruction.space == Space::param || instruction.space == Space::constant;
  return pure.contains(instruction.opcode) && !instruction.has("cc") &&
         std::ranges::none_of(instruction.operands, readsTime);
}

// Whether leaving it out shows only in registers and in global memory.
bool canBeSkipped(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::ld:
    case Opcode::ldu:
    case Opcode::prefetch:
    case Opcode::bra:
    case Opcode::ret: return true;
    case Opcode::st:
    case Opcode::atom:
    case Opcode::red: return instruction.space == Space::global;
    default: return isPure(instruction);
  }
}

// Whether every device that runs it gets the same from it, and leaves no trace outside its thread block.
bool canBeRepeated(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::bar:
    case Opcode::barrier:
    case Opcode::shfl:
    case Opcode::st: return true;
    default: return canBeSkipped(instruction);
  }
}

// What remains of an iteration that is skipped: an instruction, or a way out of the loop.
struct Step {
  std::optional<Instruction> instruction;
  std::optional<Operand> guard;
  BlockId exit = analysis::noBlock;
};

struct Loop {
  BlockId head = 0;
  std::vector<Step> steps;
};

class Slicer {
 public:
  Slicer(const ptx::Function& function, const Flow& flow, BlockId head)
      : function_(function), flow_(flow), head_(head), needed_(flow.storage.size()) {
    for (BlockId id = head; id < flow.blocks.size(); ++id) {
      if (flow.isInside(id, head)) blocks_.push_back(id);
    }
  }

  std::optional<Loop> slice() {
    if (head_ == 0 || !findSpine() || !findNeeded()) return std::nullopt;
    Loop loop{head_};
    for (const BlockId id : spine_) {
      const Block& block = flow_.blocks[id];
      for (std::uint32_t index = block.begin; index < block.end; ++index) {
        if (kept_.contains(index)) loop.steps.push_back({function_.body[index]});
      }
      std::optional<Operand> guard =
          block.targets.empty() ? std::nullopt : function_.body[block.end - 1].guard;
      if (!block.targets.empty() && leaves(block.targets.front()))
        loop.steps.push_back({.guard = guard, .exit = block.targets.front()});
      if (!leaves(block.next)) continue;
      if (guard) guard->negated = !guard->negated;
      loop.steps.push_back({.guard = guard, .exit = block.next});
    }
    return loop;
  }

 private:
  bool leaves(BlockId target) const { return target != analysis::noBlock && !flow_.isInside(target, head_); }

  void need(const std::vector<Place>& places) {
    for (const Place place : places) needed_[place] = true;
  }

  // The blocks that every iteration runs, unless it has left the loop. Only they may leave it.
  bool findSpine() {
    need(flow_.blocks[head_].changed);
    BlockId furthest = head_;
    for (const BlockId id : blocks_) {
      const Block& block = flow_.blocks[id];
      const bool onSpine = furthest <= id && block.loop == head_;
      if (onSpine) spine_.insert(id);
      std::vector<BlockId> targets = block.targets;
      targets.push_back(block.next);
      for (const BlockId target : targets) {
        if (target == analysis::noBlock) continue;
        if (!leaves(target)) {
          furthest = std::max(furthest, target == head_ ? analysis::noBlock : target);
          continue;
        }
        if (!onSpine) return false;
        std::vector<Place> places = flow_.blocks[target].live;
        if (!block.targets.empty()) flow_.storage.addReads(function_.body[block.end - 1], places);
        need(places);
      }
    }
    return true;
  }

  // The instructions that lead to a value that outlives its iteration.
  bool findNeeded() {
    for (std::size_t before = SIZE_MAX; std::exchange(before, kept_.size()) != kept_.size();) {
      for (auto id = blocks_.rbegin(); id != blocks_.rend(); ++id) {
        for (std::uint32_t index = flow_.blocks[*id].end; index-- > flow_.blocks[*id].begin;) {
          const Instruction& instruction = function_.body[index];
          if (!canBeSkipped(instruction)) return false;
          std::vector<Place> places;
          flow_.storage.addWrites(instruction, places);
          if (std::ranges::none_of(places, [&](Place place) { return needed_[place]; })) continue;
          if (!spine_.contains(*id) || !isPure(instruction)) return false;
          kept_.insert(index);
          flow_.storage.addReads(instruction, places);
          need(places);
        }
      }
    }
    return true;
  }

  const ptx::Function& function_;
  const Flow& flow_;
  BlockId head_;
  std::vector<BlockId> blocks_;
  std::set<BlockId> spine_;
  std::vector<bool> needed_;
  std::set<std::uint32_t> kept_;
};

// The outermost loops that write. None unless all writes are in loops that can be cut.
std::vector<Loop> loopsToCut(const ptx::Module& module, const ptx::Function& kernel, const Flow& flow) {
  std::map<BlockId, Loop> loops;
  for (const Block& block : flow.blocks) {
    BlockId head = block.loop;
    while (head != analysis::noBlock && flow.blocks[head].outerLoop != analysis::noBlock)
      head = flow.blocks[head].outerLoop;
    for (std::uint32_t index = block.begin; index < block.end; ++index) {
      const Instruction& instruction = kernel.body[index];
      if (!canBeRepeated(instruction)) return {};
      const auto effect = analysis::memoryEffectOf(module, instruction);
      if (!effect || !effect->writes || loops.contains(head)) continue;
      std::optional<Loop> loop =
          head != analysis::noBlock ? Slicer(kernel, flow, head).slice() : std::nullopt;
      if (!loop) return {};
      loops.emplace(head, std::move(*loop));
    }
  }
  std::vector<Loop> ordered;
  ordered.reserve(loops.size());
  for (auto& [head, loop] : loops) ordered.push_back(std::move(loop));
  return ordered;
}

// The rewriter refuses names with its own mark.
void unmark(auto& items) {
  for (auto& item : items) {
    if (const std::size_t at = item.name.find(reservedMark); at != std::string::npos)
      item.name.replace(at, reservedMark.size(), "adsm_iteration$");
  }
}

std::vector<std::uint32_t> addRanges(ptx::Function& kernel, const Flow& flow,
                                     const std::vector<Loop>& loops) {
  const Operand parameter{.kind = Operand::Kind::localVariable,
                          .index = static_cast<std::uint32_t>(kernel.variables.size())};
  kernel.parameters.push_back(parameter);
  kernel.variables.push_back({.name = std::string(reservedMark) + "ranges",
                              .space = Space::param,
                              .array = true,
                              .size = loops.size() * sizeof(IterationRange),
                              .alignment = alignof(IterationRange)});
  Editor editor(kernel);
  std::vector<std::uint32_t> oldLoopOf(kernel.body.size(), IterationCut::noLoop), loopOf;
  std::map<BlockId, Operand> labels;
  const auto label = [&](BlockId block) {
    if (labels.contains(block)) return;
    kernel.labels[(labels[block] = editor.newLabel()).index].position = flow.blocks[block].begin;
  };
  std::vector<Operand> counters, shortcuts;
  for (std::uint32_t loop = 0; loop < loops.size(); ++loop) {
    counters.push_back(editor.newRegister(ptx::Type::b32));
    shortcuts.push_back(editor.newLabel());
    label(loops[loop].head);
    for (const Step& step : loops[loop].steps) {
      if (!step.instruction && step.exit != flow.returnBlock()) label(step.exit);
    }
    for (BlockId id = 0; id < flow.blocks.size(); ++id) {
      if (flow.isInside(id, loops[loop].head))
        std::fill(oldLoopOf.begin() + flow.blocks[id].begin, oldLoopOf.begin() + flow.blocks[id].end, loop);
    }
  }

  editor.rebuild([&](Instruction& instruction, std::uint32_t position) {
    for (std::size_t loop = 0; loop < loops.size(); ++loop) {
      if (position == 0) editor.emit("mov.u32", {counters[loop], integer(0)});
      if (position != flow.blocks[loops[loop].head].begin) continue;
      const auto passes = [&](const char* comparison, std::size_t field) {
        const Operand bound = editor.compute(ptx::Type::b32, "ld.param.u32",
                                             {addressOf(parameter, loop * sizeof(IterationRange) + field)});
        return editor.compute(ptx::Type::pred, comparison, {counters[loop], bound});
      };
      const Operand early = passes("setp.lt.u32", offsetof(IterationRange, first));
      const Operand late = passes("setp.gt.u32", offsetof(IterationRange, last));
      editor.emit("add.s32", {counters[loop], counters[loop], integer(1)});
      editor.emit("bra", {shortcuts[loop]}, editor.compute(ptx::Type::pred, "or.pred", {early, late}));
    }
    editor.emit(std::move(instruction));
    loopOf.resize(kernel.body.size(), oldLoopOf[position]);
  });
  editor.emit("ret", {});  // for a body that ended by running off its end
  for (std::size_t loop = 0; loop < loops.size(); ++loop) {
    editor.place(shortcuts[loop]);
    for (const Step& step : loops[loop].steps) {
      if (step.instruction) {
        editor.emit(*step.instruction);
      } else if (step.exit == flow.returnBlock()) {
        editor.emit("ret", {}, step.guard);
      } else {
        editor.emit("bra", {labels.at(step.exit)}, step.guard);
      }
    }
    editor.emit("bra", {labels.at(loops[loop].head)});
  }
  unmark(kernel.variables);
  unmark(kernel.registers);
  unmark(kernel.labels);
  loopOf.resize(kernel.body.size(), IterationCut::noLoop);
  return loopOf;
}

}  // namespace

std::optional<IterationCut> cutByIteration(const ptx::Module& module, std::uint32_t kernel) {
  constexpr std::size_t mostLoops = 16, mostParameterBytes = 2048;  // leaves room for what is added
  const ptx::Function& original = module.functions[kernel];
  if (ptx::parameterLayout(original).size > mostParameterBytes) return std::nullopt;
  try {
    analysis::Budget budget(1'000'000);
    const Flow flow(original, budget);
    const std::vector<Loop> loops = loopsToCut(module, original, flow);
    if (loops.empty() || loops.size() > mostLoops) return std::nullopt;
    IterationCut cut{module, static_cast<std::uint32_t>(loops.size())};
    cut.loopOf = addRanges(cut.module.functions[kernel], flow, loops);
    return cut;
  } catch (const analysis::TooHard&) {
    return std::nullopt;
  }
}

}  // namespace adsm::partition
