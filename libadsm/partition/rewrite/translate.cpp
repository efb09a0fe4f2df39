#include "libadsm/partition/rewrite/translate.hpp"

#include <algorithm>

#include "libadsm/partition/rewrite/access.hpp"
#include "libadsm/partition/rewrite/environment.hpp"
#include "libadsm/partition/rewrite/pointers.hpp"
#include "libadsm/ptx/walk.hpp"

namespace adsm::partition {
namespace {

using ptx::Instruction;
using ptx::Operand;
using Kind = Operand::Kind;
using Role = PointerFlow::Role;
using Step = PointerFlow::Step;

// A pointer that leads to an access gets a twin: a register that holds its translation, and that
// follows it through the same additions. Where nothing else reads the pointer, the twin alone remains.
class Translator {
 public:
  explicit Translator(ptx::Function& function)
      : function_(function),
        editor_(function),
        flow_(tracePointers(function)),
        accessed_(function.registers.size()),
        observed_(function.registers.size()),
        twins_(function.registers.size()) {}

  void run() {
    classifyUses();
    for (std::size_t index = 0; index < twins_.size(); ++index) {
      if (accessed_[index]) twins_[index] = editor_.newRegister(ptx::Type::b64).index;
    }
    editor_.rebuild([&](Instruction& instruction, std::uint32_t position) {
      replace(instruction, flow_.steps[position]);
    });
  }

 private:
  // The operands that must hold the device's address: registers, or absolute addresses.
  std::vector<Operand*> addressesIn(Instruction& instruction) const {
    std::vector<Operand*> addresses;
    if (instruction.opcode == ptx::Opcode::isspacep && instruction.operands.size() == 2) {
      addresses.push_back(&instruction.operands[1]);
    }
    for (const std::size_t position : globalAddressPositions(instruction)) {
      if (instruction.operands[position].elements.size() > 1) {
        refuse(function_, instruction,
               "takes its address from a tensor map, which cannot be made to follow the data");
      }
      addresses.push_back(instruction.operands[position].elements.data());
    }
    std::erase_if(addresses, [&](const Operand* address) {
      return address->kind == Kind::reg ? ptx::sizeOf(function_.registers[address->index].type) != 8
                                        : address->kind != Kind::integer;
    });
    return addresses;
  }

  bool isPointer(const Operand& operand) const {
    return operand.kind == Kind::reg && flow_.isPointer[operand.index];
  }

  void classifyUses() {
    RegisterGraph sources(twins_.size());
    for (const Operand& result : function_.results) {
      if (result.kind == Kind::reg) observed_[result.index] = true;
    }
    for (std::size_t position = 0; position < function_.body.size(); ++position) {
      Instruction& instruction = function_.body[position];
      const Step step = flow_.steps[position];
      const std::vector<Operand*> addresses = addressesIn(instruction);
      for (std::size_t index = step.role == Role::none ? 0 : 1; index < instruction.operands.size();
           ++index) {
        ptx::walkOperand(instruction.operands[index], [&](const Operand& operand) {
          if (!isPointer(operand)) return;
          if (step.role == Role::derivation && step.sources[index]) {
            sources[instruction.operands[0].index].push_back(operand.index);
          } else {
            (std::ranges::find(addresses, &operand) != addresses.end() ? accessed_
                                                                       : observed_)[operand.index] = true;
          }
        });
      }
    }
    spread(accessed_, sources);
    spread(observed_, sources);
  }

  Operand twinOf(const Operand& pointer) const { return {.kind = Kind::reg, .index = twins_[pointer.index]}; }

  void replace(Instruction& instruction, Step step) {
    const Role role = step.role;
    if (instruction.name == translateInstruction) {
      return emitTranslation(editor_, instruction.operands.at(0), instruction.operands.at(1));
    }
    for (Operand* address : addressesIn(instruction)) *address = translated(*address);
    if (role == Role::none) return editor_.emit(std::move(instruction));

    const Operand result = instruction.operands[0];
    if (role == Role::derivation) {
      if (accessed_[result.index]) emitForTwins(instruction, step);
      if (observed_[result.index]) editor_.emit(std::move(instruction));
      return;
    }
    const std::optional<Operand> guard = instruction.guard;
    editor_.emit(std::move(instruction));
    if (!accessed_[result.index]) return;
    if (role == Role::base && !guard) return emitTranslation(editor_, twinOf(result), result);
    editor_.emit("mov.b64", {twinOf(result), role == Role::base ? translatedHere(result) : result}, guard);
  }

  void emitForTwins(Instruction derivation, Step step) {
    for (std::size_t index = 0; index < derivation.operands.size(); ++index) {
      if (index == 0 || step.sources[index]) derivation.operands[index] = twinOf(derivation.operands[index]);
    }
    editor_.emit(std::move(derivation));
  }

  Operand translated(const Operand& address) {
    return isPointer(address) ? twinOf(address) : translatedHere(address);
  }

  Operand translatedHere(const Operand& address) {
    Operand result = editor_.newRegister(ptx::Type::b64);
    emitTranslation(editor_, result, address);
    return result;
  }

  ptx::Function& function_;
  Editor editor_;
  PointerFlow flow_;
  std::vector<bool> accessed_;  // pointers that lead to an access
  std::vector<bool> observed_;  // pointers that lead to any other use
  std::vector<std::uint32_t> twins_;
};

}  // namespace

void translateAddresses(ptx::Function& function) {
  Translator(function).run();
}

}  // namespace adsm::partition
