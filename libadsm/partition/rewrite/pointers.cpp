// Adding an offset to a translated pointer gives the translation of the sum only if the sum stays in the same
// memory. There are two ways to be sure of that:
//  - A value is known to be a pointer, and the offset cannot be the distance between two pointers.
//  - The offset is made of 32-bit values alone, so if the sum is an address, the other term is the pointer.
// Any other sum is a new base. Nothing here depends on the order of instructions.
#include "libadsm/partition/rewrite/pointers.hpp"

#include <algorithm>

#include "libadsm/partition/rewrite/environment.hpp"
#include "libadsm/ptx/walk.hpp"

namespace adsm::partition {
namespace {

using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using ptx::Space;
using Kind = Operand::Kind;
using Role = PointerFlow::Role;
using Step = PointerFlow::Step;

// The operands from `begin` up to `end`.
struct Positions {
  std::size_t begin = 0, end = 0;
};

bool isPlainRegister(const Operand& operand) {
  return operand.kind == Kind::reg && !operand.negated && operand.name.empty();
}

bool isMarked(const Operand& operand, const std::vector<bool>& marks) {
  return isPlainRegister(operand) && marks[operand.index];
}

bool isUnmarked(const Operand& operand, const std::vector<bool>& marks) {
  return operand.kind == Kind::integer || (isPlainRegister(operand) && !marks[operand.index]);
}

bool isWideInteger(ptx::Type type) {
  return type == ptx::Type::b64 || type == ptx::Type::u64 || type == ptx::Type::s64;
}

// The operands whose bits reach the result unscaled, so that a pointer among them may still be one there.
Positions unscaledSources(const Instruction& instruction) {
  const std::size_t count = instruction.operands.size();
  switch (instruction.opcode) {
    case Opcode::mad:
    case Opcode::madc: return {3, count};
    case Opcode::cvt:
      return std::ranges::all_of(instruction.types, isWideInteger) ? Positions{1, count} : Positions{};
    case Opcode::mov:
    case Opcode::cvta:
    case Opcode::add:
    case Opcode::addc:
    case Opcode::sub:
    case Opcode::subc:
    case Opcode::neg:
    case Opcode::not_:
    case Opcode::and_:
    case Opcode::or_:
    case Opcode::xor_:
    case Opcode::min:
    case Opcode::max:
    case Opcode::selp:
    case Opcode::slct: return {1, count};
    default: return {};
  }
}

// The position of the operand that is subtracted, or 0.
std::size_t subtrahend(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::sub:
    case Opcode::subc: return 2;
    case Opcode::neg:
    case Opcode::not_: return 1;
    default: return 0;
  }
}

// Whether the result may be any pointer at all.
bool hasOpaqueResult(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::ld:
    case Opcode::ldu:
    case Opcode::atom: return ptx::sizeOf(instruction.type()) >= 8;
    case Opcode::mov: return instruction.operands.back().kind == Kind::vector;
    case Opcode::call:
    case Opcode::alloca_:
    case Opcode::unknown: return true;
    default: return false;
  }
}

// Whether the instruction can make a value as large as an address out of narrow ones.
bool widens(const Instruction& instruction) {
  constexpr std::int64_t longestScaling = 16;
  const auto isLarge = [](const Operand& operand) {
    return operand.kind == Kind::integer && (operand.value < INT32_MIN || operand.value > UINT32_MAX);
  };
  const Operand& last = instruction.operands.back();
  if (instruction.opcode == Opcode::shl) return last.kind != Kind::integer || last.value >= longestScaling;
  return instruction.opcode == Opcode::bfi || instruction.opcode == Opcode::cvta ||
         std::ranges::any_of(instruction.operands, isLarge);
}

// The positions of the pointers that the instruction copies or adds an offset to; none if it does anything
// else.
std::bitset<4> derivationSources(const Instruction& instruction, auto pointer, auto addend,
                                 auto subtractable) {
  const std::vector<Operand>& in = instruction.operands;
  if (instruction.opcode == Opcode::mad && instruction.modifiers.size() == 2 && !instruction.has("hi")) {
    return in.size() == 4 && addend(in[1]) && addend(in[2]) && pointer(in[3]) ? 0b1000 : 0;
  }
  if (instruction.modifiers.size() != 1 || !isWideInteger(instruction.type())) return 0;
  switch (instruction.opcode) {
    case Opcode::mov: return in.size() == 2 && pointer(in[1]) ? 0b10 : 0;
    case Opcode::selp: return in.size() == 4 && pointer(in[1]) && pointer(in[2]) ? 0b110 : 0;
    case Opcode::sub: return in.size() == 3 && pointer(in[1]) && subtractable(in[2]) ? 0b10 : 0;
    case Opcode::add:
      if (in.size() != 3) return 0;
      if (pointer(in[1]) && addend(in[2])) return 0b10;
      return addend(in[1]) && pointer(in[2]) ? 0b100 : 0;
    default: return 0;
  }
}

// Visits each register that the instruction may write, and possibly more.
void forEachResult(const Instruction& instruction, auto visit) {
  const std::size_t count = instruction.opcode == Opcode::unknown ? instruction.operands.size() : 1;
  for (std::size_t position = 0; position < std::min(count, instruction.operands.size()); ++position) {
    if (instruction.operands[position].kind == Kind::address) continue;
    ptx::walkOperand(instruction.operands[position], [&](const Operand& operand) {
      if (operand.kind == Kind::reg) visit(operand.index);
    });
  }
}

class Tracer {
 public:
  explicit Tracer(const ptx::Function& function)
      : function_(function), count_(function.registers.size()), feeds_(count_), known_(count_) {}

  PointerFlow trace() {
    findSuspects();
    prune();
    findLarge();
    PointerFlow flow{candidates()};
    for (const Instruction& instruction : function_.body)
      flow.steps.push_back(stepOf(instruction, flow.isPointer));
    return flow;
  }

 private:
  // Starts from the hope that all that a pointer feeds is a known pointer too.
  void findSuspects() {
    std::vector<bool> opaque(count_);
    for (const Instruction& instruction : function_.body) {
      forEachResult(instruction, [&](std::uint32_t result) {
        if (hasOpaqueResult(instruction)) opaque[result] = true;
        if (baseRole(instruction) != Role::none) known_[result] = true;
        const Positions sources = unscaledSources(instruction);
        for (std::size_t position = sources.begin; position < sources.end; ++position) {
          const Operand& source = instruction.operands[position];
          if (source.kind == Kind::reg) feeds_[source.index].push_back(result);
        }
      });
    }
    for (const Operand& parameter : function_.parameters) {
      if (parameter.kind == Kind::reg) opaque[parameter.index] = true;
    }
    spread(opaque, feeds_);
    spread(known_, feeds_);

    suspect_ = known_;
    for (const Instruction& instruction : function_.body) {
      const std::vector<Operand>& operands = instruction.operands;
      if (instruction.opcode == Opcode::cvta && operands.size() == 2 && operands[1].kind == Kind::reg) {
        suspect_[operands[1].index] = true;
      }
      const std::size_t position = subtrahend(instruction);
      if (position != 0 && position < operands.size() && operands[position].kind == Kind::reg &&
          opaque[operands[position].index]) {
        forEachResult(instruction, [&](std::uint32_t result) { suspect_[result] = true; });
      }
    }
    spread(suspect_, feeds_);
    opaque_ = std::move(opaque);
  }

  // Gives up each register that some instruction writes without a role, until the rest uphold one another.
  void prune() {
    for (const Operand& parameter : function_.parameters) {
      if (parameter.kind == Kind::reg) known_[parameter.index] = false;
    }
    std::vector<std::vector<const Instruction*>> readers(count_);
    std::vector<const Instruction*> pending;
    for (const Instruction& instruction : function_.body) {
      pending.push_back(&instruction);
      for (std::size_t position = 1; position < instruction.operands.size(); ++position) {
        const Operand& source = instruction.operands[position];
        if (source.kind == Kind::reg && known_[source.index]) readers[source.index].push_back(&instruction);
      }
    }
    while (!pending.empty()) {
      const Instruction& instruction = *pending.back();
      pending.pop_back();
      if (knownStep(instruction).role != Role::none) continue;
      forEachResult(instruction, [&](std::uint32_t result) {
        if (known_[result]) pending.insert(pending.end(), readers[result].begin(), readers[result].end());
        known_[result] = false;
      });
    }
  }

  bool hasWideResult(const Instruction& instruction) const {
    if (instruction.opcode == Opcode::call || instruction.opcode == Opcode::unknown) return false;
    return instruction.operands.size() >= 2 && isPlainRegister(instruction.operands[0]) &&
           isWideInteger(function_.registers[instruction.operands[0].index].type);
  }

  Role baseRole(const Instruction& instruction) const {
    if (!hasWideResult(instruction) || !isWideInteger(instruction.type())) return Role::none;
    if (instruction.opcode == Opcode::cvta) {
      if (instruction.space == Space::global) return Role::base;
      return instruction.has("to") ? Role::none : Role::fixedBase;
    }
    return loadsVariableAddress(instruction) || loadsPointerParameter(instruction) ? Role::base : Role::none;
  }

  bool loadsPointerParameter(const Instruction& instruction) const {
    const Operand& address = instruction.operands[1];
    if (instruction.opcode != Opcode::ld || address.kind != Kind::address) return false;
    if (address.elements[0].kind != Kind::localVariable) return false;
    const std::optional<Space> pointee = function_.variables[address.elements[0].index].pointee;
    return pointee == Space::global || pointee == Space::generic;
  }

  Step knownStep(const Instruction& instruction) const {
    const Role base = baseRole(instruction);
    if (base != Role::none || !hasWideResult(instruction)) return {base};
    const auto addend = [&](const Operand& operand) { return isUnmarked(operand, suspect_); };
    const std::bitset<4> sources = derivationSources(
        instruction, [&](const Operand& operand) { return isMarked(operand, known_); }, addend,
        [&](const Operand& operand) { return addend(operand) && isUnmarked(operand, opaque_); });
    return {sources.any() ? Role::derivation : Role::none, sources};
  }

  void findLarge() {
    const auto isWide = [&](std::uint32_t index) {
      return ptx::sizeOf(function_.registers[index].type) >= 8;
    };
    RegisterGraph reaches(count_);
    for (std::size_t index = 0; index < count_; ++index)
      large_.push_back(isWide(index) && (opaque_[index] || known_[index]));
    for (const Instruction& instruction : function_.body) {
      if (instruction.opcode == Opcode::unknown) continue;  // its results are opaque
      forEachResult(instruction, [&](std::uint32_t result) {
        if (!isWide(result)) return;
        if (widens(instruction)) large_[result] = true;
        for (std::size_t position = 1; position < instruction.operands.size(); ++position) {
          const Operand& source = instruction.operands[position];
          if (source.kind == Kind::reg) reaches[source.index].push_back(result);
        }
      });
    }
    spread(large_, reaches);
  }

  // The registers that may hold an address, and that only instructions with one plain result write.
  std::vector<bool> candidates() const {
    std::vector<bool> candidates = large_;
    for (const Instruction& instruction : function_.body) {
      if (hasWideResult(instruction)) continue;
      forEachResult(instruction, [&](std::uint32_t result) { candidates[result] = false; });
    }
    for (const Operand& parameter : function_.parameters) {
      if (parameter.kind == Kind::reg) candidates[parameter.index] = false;
    }
    return candidates;
  }

  Step stepOf(const Instruction& instruction, const std::vector<bool>& isPointer) const {
    if (!hasWideResult(instruction) || !isPointer[instruction.operands[0].index]) return {};
    if (const Step step = knownStep(instruction); step.role != Role::none) return step;
    const auto small = [&](const Operand& operand) {
      return isUnmarked(operand, large_) && !widens(instruction);
    };
    const std::bitset<4> sources = derivationSources(
        instruction, [&](const Operand& operand) { return isMarked(operand, isPointer); }, small, small);
    return {sources.any() ? Role::derivation : Role::base, sources};
  }

  const ptx::Function& function_;
  std::size_t count_;
  RegisterGraph feeds_;        // from unscaled sources to results
  std::vector<bool> known_;    // always holds a pointer
  std::vector<bool> large_;    // is not made of 32-bit values alone
  std::vector<bool> opaque_;   // may be a pointer that came from outside
  std::vector<bool> suspect_;  // may hold a known pointer, or minus any pointer
};

}  // namespace

void spread(std::vector<bool>& marked, const RegisterGraph& edges) {
  std::vector<std::uint32_t> pending;
  for (std::uint32_t index = 0; index < marked.size(); ++index) {
    if (marked[index]) pending.push_back(index);
  }
  while (!pending.empty()) {
    const std::uint32_t from = pending.back();
    pending.pop_back();
    for (const std::uint32_t to : edges[from]) {
      if (!marked[to]) pending.push_back(to);
      marked[to] = true;
    }
  }
}

PointerFlow tracePointers(const ptx::Function& function) {
  return Tracer(function).trace();
}

}  // namespace adsm::partition
