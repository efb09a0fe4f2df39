// Turns one instruction into C for one lane. The emit_*.cpp files hold the meaning of each family.
//
// In that C, register N is the variable rN and holds bits: a u32 up to 32 bits (whose excess bits mean
// nothing), else a u64 or u128. A predicate is 0 or 1. `lane` and the parameters of an AdsmStep are in scope.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libadsm/ptx/ir.hpp"
#include "libadsm/vgpu/engine/layout.hpp"
#include "libadsm/vgpu/engine/program.hpp"

namespace adsm::vgpu {

// How freely a statement may be run, from most to least.
enum class Effect : std::uint8_t {
  none,     // it only computes
  memory,   // it reads or writes memory that may change
  ordered,  // and the lanes of a warp do so in lock step
};

// Whether a compiler can vectorise a rule of a table.
enum class Form : std::uint8_t { vector, scalar };

struct Access {
  ptx::Space space = ptx::Space::generic;
  bool writes = false;
  std::optional<std::uint32_t> base;  // the register that its address is in
};

struct Statement {
  const ptx::Instruction* instruction = nullptr;  // if it is the whole of one
  std::string text;
  std::vector<std::uint32_t> reads, writes;  // registers; one that a guard may leave alone is also read
  std::vector<std::string> invariants;       // declarations that it needs, which hold for a whole step
  Effect effect = Effect::none;
  std::optional<Access> access;
  bool scalar = false;  // a compiler cannot vectorise it
  bool varies = false;  // between threads, even if the registers that it reads do not
  bool usesGlobalMemory = false;
  std::uint32_t globalBytes = 0;  // that it accesses
  std::uint32_t polling = 0;
};

// An instruction that the scheduler has a part in ends its step, and may go on in the next.
struct Translation {
  Statement statement;
  std::optional<Step> ending;  // its targets are labels
  Statement condition;  // its text is an expression, 1 in the lanes that take the exit; empty if all do
  Statement afterwards;
  std::string shortcut;  // C that does the scheduler's part if the whole warp is here; empty if there is none
  std::uint32_t outgoingBytes = 0;  // slots of the function that it calls
};

struct Scope {
  const ptx::Module& module;
  const ptx::Function& function;
  const Layout& layout;
  const FunctionLayout& frame;
  const std::string& kernelName;
  bool checking = false;
  bool observed = false;  // each thread's global accesses go through the host
  bool counting = false;
  // For each register:
  std::vector<bool> isRead;
  std::vector<const ptx::Instruction*>
      constants;  // the only instruction that sets it, if that is a mov of a constant

  // Two registers that PTX does not name follow the function's own.
  std::uint32_t carryRegister() const { return function.registers.size(); }
  std::uint32_t entryStackRegister() const { return carryRegister() + 1; }
  std::uint32_t registerCount() const { return carryRegister() + 2; }
  unsigned registerBytes(std::uint32_t index) const;  // 4, 8 or 16
};

// Replaces $0 to $9 in the pattern.
std::string fill(std::string_view pattern, std::initializer_list<std::string_view> arguments);
std::string unsignedType(unsigned bytes);
std::string cType(ptx::Type type);  // half-precision and packed values are unsigned integers
std::string registerName(std::uint32_t index);
std::span<const ptx::Operand> elementsOf(const ptx::Operand& operand);  // of a vector, or else just itself

class Emitter {
 public:
  Emitter(const Scope& scope, const ptx::Instruction& instruction);

  const Scope& scope() const { return scope_; }
  const ptx::Instruction& instruction() const { return instruction_; }
  ptx::Opcode opcode() const { return instruction_.opcode; }
  std::size_t operandCount() const { return instruction_.operands.size(); }
  const ptx::Operand& operand(std::size_t index) const;
  ptx::Type type(std::size_t index = 0) const;
  [[noreturn]] void refuse(std::string_view reason = "") const;

  // A modifier that is not a type must be asked for, or the instruction is refused: none is silently ignored.
  bool take(std::string_view modifier);
  std::optional<std::size_t> takeOneOf(std::initializer_list<std::string_view> modifiers);
  std::size_t requireOneOf(std::initializer_list<std::string_view> modifiers);
  void ignore(std::initializer_list<std::string_view> prefixes);

  // An expression of cType(type).
  std::string read(const ptx::Operand& source, ptx::Type type);
  std::string read(std::size_t index, ptx::Type type) { return read(operand(index), type); }
  std::string readBits(const ptx::Operand& source, ptx::Type type);  // a float as its bits
  std::string readRegister(std::uint32_t index);
  const ptx::Operand& resolve(const ptx::Operand& source) const;  // a constant register as its constant
  void write(const ptx::Operand& destination, ptx::Type type, const std::string& value);
  void write(ptx::Type type, const std::string& value) { write(operand(0), type, value); }
  void writeBits(const ptx::Operand& destination, ptx::Type type, const std::string& value);
  void writeRegister(std::uint32_t index, const std::string& value);
  // The two sides of a destination d|p. The second is a sink if there is none.
  const ptx::Operand& firstResult() const;
  const ptx::Operand& secondResult() const;

  void code(const std::string& text) { statement().text += text; }
  std::string temporary(const std::string& type, const std::string& value);
  std::string invariant(std::string_view type, const std::string& name, const std::string& value);
  std::string blockField(std::string_view type, const std::string& name);
  std::string callHost(std::string_view function, const std::string& arguments);
  std::string stack();  // a char* to the lane's local memory

  Statement& statement() { return ended_ ? translation_.afterwards : translation_.statement; }
  void raise(Effect effect);
  void keepScalar() { statement().scalar = true; }
  void poll(bool sharedMemory = false);  // it may be how a loop waits for another thread
  Step& end(Exit exit);                  // what is emitted after this goes to the next step
  void offerShortcut(const std::string& text) { translation_.shortcut = text; }
  void reserveOutgoing(std::uint32_t bytes) { translation_.outgoingBytes = bytes; }

  Translation finish();

 private:
  std::string addressOf(const ptx::Operand& variable);

  const Scope& scope_;
  const ptx::Instruction& instruction_;
  std::vector<bool> taken_;
  Translation translation_;
  bool ended_ = false;
  unsigned temporaries_ = 0;
};

// Each returns false if the instruction is not of its family.
bool emitInteger(Emitter& emitter);
bool emitVideo(Emitter& emitter);
bool emitFloat(Emitter& emitter);
bool emitComparison(Emitter& emitter);
bool emitConversion(Emitter& emitter);
bool emitMemory(Emitter& emitter);
bool emitControl(Emitter& emitter);
bool emitTexture(Emitter& emitter);

std::string readSpecialRegister(Emitter& emitter, const std::string& name);
Translation translateEntry(const Scope& scope);  // what a function does before its first instruction
Translation translateInstruction(const Scope& scope, const ptx::Instruction& instruction);
Builtin builtinNamed(std::string_view name);

}  // namespace adsm::vgpu
