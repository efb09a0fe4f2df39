#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "libadsm/vgpu/engine/lane_loops.hpp"
#include "libadsm/vgpu/engine/prelude.hpp"

namespace adsm::vgpu {
namespace {

// For a kernel whose need of stack cannot be known: it recurses, calls through pointers, or uses alloca.
constexpr std::uint32_t openEndedStackBytes = 64 * 1024;

void markRead(const ptx::Operand& operand, std::vector<bool>& isRead) {
  if (operand.kind == ptx::Operand::Kind::reg) isRead[operand.index] = true;
  for (const ptx::Operand& element : operand.elements) markRead(element, isRead);
}

// Only the results of atomics are asked about, so every other operand counts as read.
std::vector<bool> findReadRegisters(const ptx::Function& function) {
  std::vector<bool> isRead(function.registers.size());
  for (const ptx::Operand& result : function.results) markRead(result, isRead);
  for (const ptx::Instruction& instruction : function.body) {
    for (std::size_t i = instruction.opcode == ptx::Opcode::atom ? 1 : 0; i < instruction.operands.size();
         ++i) {
      markRead(instruction.operands[i], isRead);
    }
  }
  return isRead;
}

bool isConstant(const ptx::Operand& operand) {
  using Kind = ptx::Operand::Kind;
  return operand.kind == Kind::integer || operand.kind == Kind::float32 || operand.kind == Kind::float64 ||
         operand.kind == Kind::localVariable || operand.kind == Kind::moduleVariable;
}

// Any register in a first operand that is not an address counts as set there.
std::vector<const ptx::Instruction*> findConstants(const ptx::Function& function) {
  std::vector<const ptx::Instruction*> constants(function.registers.size());
  std::vector<bool> isSet(function.registers.size());
  const auto set = [&](const ptx::Operand& operand, const ptx::Instruction* move) {
    if (operand.kind != ptx::Operand::Kind::reg) return;
    constants[operand.index] = isSet[operand.index] ? nullptr : move;
    isSet[operand.index] = true;
  };
  for (const ptx::Operand& parameter : function.parameters) set(parameter, nullptr);
  for (const ptx::Instruction& instruction : function.body) {
    const std::vector<ptx::Operand>& operands = instruction.operands;
    if (operands.empty() || operands[0].kind == ptx::Operand::Kind::address) continue;
    const bool movesConstant = instruction.opcode == ptx::Opcode::mov && !instruction.guard &&
                               instruction.types.size() == 1 && operands.size() == 2 &&
                               isConstant(operands[1]);
    set(operands[0], movesConstant ? &instruction : nullptr);
    for (const ptx::Operand& element : operands[0].elements) {
      set(element, nullptr);
      for (const ptx::Operand& inner : element.elements) set(inner, nullptr);
    }
  }
  return constants;
}

class Translator {
 public:
  Translator(const ptx::Module& module, std::uint32_t kernel, bool checking, bool observed, bool counting)
      : module_(module),
        reach_(ptx::reachOf(module, kernel)),
        layout_(layOut(module, kernel, reach_)),
        observed_(observed),
        counting_(counting) {
    program_ = {
        .name = module.functions[kernel].name, .source = prelude, .checking = checking, .kernel = kernel};
    program_.routines.resize(module.functions.size());
    program_.argumentBytes = ptx::parameterLayout(module.functions[kernel]).size;
    program_.staticSharedBytes = layout_.staticSharedBytes;
    program_.dynamicSharedOffset = layout_.dynamicSharedOffset;
    for (const std::uint32_t index : reach_.variables) {
      if (module.variables[index].space != ptx::Space::shared) program_.variables = index + 1;
    }
    callees_.resize(module.functions.size());
  }

  Program run() && {
    for (const std::uint32_t index : reach_.functions) addFunction(index);
    sizeStack();
    program_.source += fill("const AdsmStep adsm_steps[] = {$0$1};\n", {table_, preamble_});
    return std::move(program_);
  }

 private:
  // Unoptimised PTX repeats itself, so equal steps share their code.
  std::string define(const std::string& body) {
    if (body.empty()) return "";
    const auto [entry, isNew] = names_.emplace(body, "step" + std::to_string(names_.size()));
    if (isNew) program_.source += fill("STEP($0) {\n$1}\n", {entry->second, body});
    return entry->second;
  }

  void addFunction(std::uint32_t index) {
    const ptx::Function& function = module_.functions[index];
    const FunctionLayout& frame = layout_.functions[index];
    Routine& routine = program_.routines[index];
    routine.builtin = function.defined ? Builtin::none : builtinNamed(function.name);
    routine.callable = function.defined ? !function.isKernel : routine.builtin != Builtin::none;
    routine.slotBytes = frame.slotBytes;
    routine.frameBytes = routine.extentBytes = frame.frameBytes;
    if (!function.defined || (function.isKernel && index != program_.kernel)) return;

    const Scope scope{module_,
                      function,
                      layout_,
                      frame,
                      program_.name,
                      program_.checking,
                      observed_,
                      counting_,
                      findReadRegisters(function),
                      findConstants(function)};
    Flow flow = buildFlow(scope);
    routine.entry = program_.steps.size();
    routine.extentBytes += flow.outgoingBytes;
    std::vector<std::uint32_t> numbers(flow.pieces.size());
    std::iota(numbers.begin(), numbers.end(), routine.entry);
    for (const Piece& piece : flow.pieces) {
      Step& step = program_.steps.emplace_back(piece.step);
      renumber(step, numbers);
      for (const Statement& statement : piece.statements) {
        step.polling = std::max(step.polling, statement.polling);
        step.usesGlobalMemory |= statement.usesGlobalMemory;
      }
      program_.polls |= step.polling > 1;
      program_.spins |= step.polling > 1 && (piece.inLoop || !function.isKernel);
      if (step.exit == Exit::call) callees_[index].push_back(step.target);
      openEnded_ |= step.exit == Exit::indirectCall;
    }
    for (const ptx::Instruction& instruction : function.body) {
      if (instruction.opcode == ptx::Opcode::alloca_) program_.allocaBytes = openEndedStackBytes;
    }

    const FunctionCode code =
        writeLaneLoops(scope, std::move(flow), [this](const std::string& body) { return define(body); });
    routine.rowBytes = code.rowBytes;
    for (const std::string& name : code.steps) table_ += name.empty() ? "0," : name + ",";
    if (!function.isKernel) return;
    preamble_ = code.preamble.empty() ? "0" : code.preamble;
    program_.uniforms = code.uniforms;
  }

  // The deepest chain of calls. One that is still growing after a round for each function is recursion.
  void sizeStack() {
    std::vector<std::uint64_t> depths(module_.functions.size());
    bool grew = true;
    std::uint64_t total = 0;
    for (std::size_t round = 0; grew && round <= reach_.functions.size(); ++round) {
      grew = false;
      for (const std::uint32_t index : reach_.functions) {
        const Routine& routine = program_.routines[index];
        std::uint64_t depth = routine.extentBytes;
        for (const std::uint32_t callee : callees_[index])
          depth = std::max(depth, routine.frameBytes + depths[callee]);
        grew |= std::exchange(depths[index], depth) != depth;
        if (round == 0) total += routine.extentBytes;
      }
    }
    const std::uint64_t bytes = grew || openEnded_ ? total + openEndedStackBytes : depths[program_.kernel];
    program_.stackBytes = alignUp(std::min<std::uint64_t>(bytes, maxLocalBytes), frameAlignment);
  }

  const ptx::Module& module_;
  const ptx::Reach reach_;
  const Layout layout_;
  bool observed_, counting_;
  Program program_;
  std::unordered_map<std::string, std::string> names_;
  std::string table_, preamble_;
  std::vector<std::vector<std::uint32_t>> callees_;
  bool openEnded_ = false;
};

}  // namespace

Program translate(const ptx::Module& module, std::uint32_t kernel, bool checking, bool observed,
                  bool counting) {
  if (kernel >= module.functions.size() || !module.functions[kernel].isKernel ||
      !module.functions[kernel].defined) {
    throw CompileError("function " + std::to_string(kernel) + " of the module is not a kernel with a body");
  }
  return Translator(module, kernel, checking, observed, counting).run();
}

}  // namespace adsm::vgpu
