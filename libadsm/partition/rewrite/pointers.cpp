// Adding an offset to a translated pointer gives the translation of the sum only if the sum stays in the same
// memory. So an "offset" that may be the distance between two pointers ends a derivation, and the access that
// it leads to is tested on its own. Nothing here depends on the order of instructions.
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

// The operands from `begin` up to `end`.
struct Positions {
  std::size_t begin = 0, end = 0;
};

bool isPlainRegister(const Operand& operand) {
  return operand.kind == Kind::reg && !operand.negated && operand.name.empty();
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
      : function_(function), count_(function.registers.size()), feeds_(count_), isPointer_(count_) {}

  PointerFlow trace() {
    findSuspects();
    prune();
    PointerFlow flow;
    for (const Instruction& instruction : function_.body) {
      const Role role = roleOf(instruction);
      flow.roles.push_back(role != Role::none && isPointer_[instruction.operands[0].index] ? role
                                                                                           : Role::none);
    }
    flow.isPointer = std::move(isPointer_);
    return flow;
  }

 private:
  // Starts from the hope that all that a base feeds is a pointer.
  void findSuspects() {
    std::vector<bool> opaque(count_);
    for (const Instruction& instruction : function_.body) {
      forEachResult(instruction, [&](std::uint32_t result) {
        if (hasOpaqueResult(instruction)) opaque[result] = true;
        if (baseRole(instruction) != Role::none) isPointer_[result] = true;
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
    spread(isPointer_, feeds_);

    suspect_ = isPointer_;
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
      if (parameter.kind == Kind::reg) isPointer_[parameter.index] = false;
    }
    std::vector<std::vector<const Instruction*>> readers(count_);
    std::vector<const Instruction*> pending;
    for (const Instruction& instruction : function_.body) {
      pending.push_back(&instruction);
      for (std::size_t position = 1; position < instruction.operands.size(); ++position) {
        const Operand& source = instruction.operands[position];
        if (source.kind == Kind::reg && isPointer_[source.index])
          readers[source.index].push_back(&instruction);
      }
    }
    while (!pending.empty()) {
      const Instruction& instruction = *pending.back();
      pending.pop_back();
      if (roleOf(instruction) != Role::none) continue;
      forEachResult(instruction, [&](std::uint32_t result) {
        if (isPointer_[result]) pending.insert(pending.end(), readers[result].begin(), readers[result].end());
        isPointer_[result] = false;
      });
    }
  }

  bool hasWideResult(const Instruction& instruction) const {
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

  Role roleOf(const Instruction& instruction) const {
    const Role base = baseRole(instruction);
    return base == Role::none && hasWideResult(instruction) && derives(instruction) ? Role::derivation : base;
  }

  bool pointer(const Operand& operand) const { return isPlainRegister(operand) && isPointer_[operand.index]; }

  bool offset(const Operand& operand) const {
    return operand.kind == Kind::integer || (isPlainRegister(operand) && !suspect_[operand.index]);
  }

  bool derives(const Instruction& instruction) const {
    const std::vector<Operand>& in = instruction.operands;
    const bool plain = instruction.modifiers.size() == 1 && isWideInteger(instruction.type());
    switch (instruction.opcode) {
      case Opcode::mov: return plain && in.size() == 2 && pointer(in[1]);
      case Opcode::selp: return plain && in.size() == 4 && pointer(in[1]) && pointer(in[2]);
      case Opcode::add:
        return plain && in.size() == 3 &&
               ((pointer(in[1]) && offset(in[2])) || (offset(in[1]) && pointer(in[2])));
      case Opcode::sub:
        return plain && in.size() == 3 && pointer(in[1]) && offset(in[2]) &&
               (in[2].kind == Kind::integer || !opaque_[in[2].index]);
      case Opcode::mad:
        return instruction.modifiers.size() == 2 && !instruction.has("hi") && in.size() == 4 &&
               offset(in[1]) && offset(in[2]) && pointer(in[3]);
      default: return false;
    }
  }

  const ptx::Function& function_;
  std::size_t count_;
  RegisterGraph feeds_;  // from unscaled sources to results
  std::vector<bool> isPointer_;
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
