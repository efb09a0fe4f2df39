#include "libadsm/partition/rewrite.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "libadsm/partition/rewrite/builtins.hpp"
#include "libadsm/partition/rewrite/constants.hpp"
#include "libadsm/partition/rewrite/environment.hpp"
#include "libadsm/partition/rewrite/launch.hpp"
#include "libadsm/partition/rewrite/translate.hpp"
#include "libadsm/ptx/image.hpp"
#include "libadsm/ptx/limits.hpp"
#include "libadsm/ptx/walk.hpp"

namespace adsm::partition {
namespace {

using ptx::Instruction;
using ptx::Operand;
using ptx::Space;
using ptx::Type;
using Kind = Operand::Kind;

constexpr std::uint64_t firstFunctionAddress = 0xAD50'0000'0000'0000;  // no memory can be there
constexpr std::uint64_t tableEntrySize = sizeof(std::uint64_t);

bool isCompilerData(const ptx::Variable& variable) {
  // The names that nvcc and clang give to literals and to the tables of the maths library, and that the
  // OpenCL front end gives to constants.
  constexpr std::array<std::string_view, 6> prefixes{
      "$str", "_$_str", "__unnamed_", "__cudart_", "__PRETTY_FUNCTION__", "__opencl_constant_"};
  return variable.linkage == ptx::Linkage::internal && variable.relocations.empty() &&
         std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return variable.name.starts_with(prefix); });
}

void checkName(const std::string& name) {
  if (name == environmentName || name.find(reservedMark) != std::string::npos) {
    throw ptx::FormatError("the name '" + name + "' is reserved for adsm: rename it");
  }
}

void checkNames(const auto& items) {
  for (const auto& item : items) checkName(item.name);
}

// Copies a kernel and what it needs into a module of their own. In that copy, the address of a function or of
// a .global variable in the arena is the same on every device.
class Extractor {
 public:
  Extractor(const ptx::Module& source, std::uint32_t kernel, const std::vector<RangeCheck>& checks,
            const std::vector<Detour>& detours, RewrittenKernel& result)
      : source_(source), kernel_(kernel), checks_(checks), detours_(detours), result_(result) {}

  // The kernel is function 0, and the Environment variable 0.
  ptx::Module extract() {
    module_ = {source_.versionMajor, source_.versionMinor, source_.target, source_.files};
    module_.variables.push_back({.name = environmentName});
    includeFunction(kernel_);
    while (!pending_.empty()) {
      const auto [original, copy] = pending_.front();
      pending_.pop_front();
      ptx::Function function = adapt(original);
      module_.functions[copy] = std::move(function);
    }
    std::vector<ptx::Module> modules;
    modules.push_back(std::move(module_));
    for (const auto& [builtin, wrapper] : wrappers_)
      modules.push_back(wrapperModule(source_.functions[builtin]));
    return ptx::link(std::move(modules));
  }

 private:
  std::uint32_t addFunction(ptx::Function function) {
    module_.functions.push_back(std::move(function));
    return module_.functions.size() - 1;
  }

  std::uint32_t addVariable(ptx::Variable variable) {
    module_.variables.push_back(std::move(variable));
    return module_.variables.size() - 1;
  }

  std::uint32_t includeFunction(std::uint32_t original) {
    const auto [entry, isNew] = functions_.try_emplace(original);
    if (isNew) pending_.emplace_back(original, entry->second = addFunction({}));
    return entry->second;
  }

  std::uint32_t includeWrapper(std::uint32_t builtin) {
    const auto [entry, isNew] = wrappers_.try_emplace(builtin);
    if (isNew) {
      ptx::Function declaration = source_.functions[builtin];
      declaration.name = wrapperName(declaration);
      declaration.linkage = ptx::Linkage::external;
      entry->second = addFunction(std::move(declaration));
    }
    return entry->second;
  }

  std::uint32_t includeVariable(std::uint32_t original) {
    const auto [entry, isNew] = variables_.try_emplace(original);
    if (!isNew) return entry->second;
    ptx::Variable copy = source_.variables[original];
    if (copy.linkage == ptx::Linkage::external && copy.space != Space::shared) {
      throw ptx::FormatError("the variable '" + copy.name +
                             "' is used but not defined: link the file that defines it");
    }
    checkName(copy.name);
    copy.relocations.clear();
    if (inArena(original)) {
      copy.linkage = ptx::Linkage::visible;
      result_.constants.push_back(original);
    }
    return entry->second = addVariable(std::move(copy));
  }

  bool inArena(std::uint32_t original) {
    const auto [entry, isNew] = inArena_.try_emplace(original);
    if (isNew) entry->second = livesInArena(source_, original);
    return entry->second;
  }

  // A register with the host address that a moduleVariable operand stands for.
  Operand loadHome(Editor& editor, const Operand& variable) {
    const auto [slot, isNew] = slots_.try_emplace(variable.index, result_.variables.size());
    if (isNew) result_.variables.push_back(variable.index);
    const Operand home = loadEnvironment(editor, sizeof(Environment) + slot->second * sizeof(std::uint64_t));
    return variable.value == 0 ? home : editor.compute(Type::b64, "add.s64", {home, integer(variable.value)});
  }

  ptx::Function adapt(std::uint32_t original) {
    ptx::Function function = source_.functions[original];
    checkName(function.name);
    checkNames(function.registers);
    checkNames(function.variables);
    checkNames(function.labels);
    if (!function.defined) return function;
    function.linkage = original == kernel_ ? ptx::Linkage::visible : ptx::Linkage::internal;
    for (ptx::Label& label : function.labels) {
      for (Operand& target : label.targets) {
        if (target.kind == Kind::function) target.index = includeFunction(target.index);
      }
    }

    const Origins origins(source_.functions[original]);
    const std::vector<bool> wrapped = callsNeedingWrapper(source_, function, origins);
    Editor editor(function);
    std::optional<LaunchParameter> launch;
    if (original == kernel_) launch.emplace(editor, checks_, detours_);
    editor.rebuild([&](Instruction& instruction, std::uint32_t position) {
      if (crossesConstantSpace(function, instruction))
        return adaptConstantCrossing(editor, instruction, origins);
      const Operand* const callee = instruction.opcode == ptx::Opcode::call ? &instruction.callee() : nullptr;
      for (Operand& operand : instruction.operands) {
        if (&operand == callee) {
          adaptCallee(editor, operand, wrapped[position]);
        } else {
          ptx::walkOperand(operand, [&](Operand& part) { adaptSymbol(editor, instruction, part); });
        }
      }
      if (launch) launch->prepare(instruction, position);
      editor.emit(std::move(instruction));
    });
    if (launch) launch->finish();
    return function;
  }

  void adaptSymbol(Editor& editor, const Instruction& instruction, Operand& operand) {
    if (operand.kind != Kind::function && operand.kind != Kind::moduleVariable) return;
    if (operand.kind == Kind::moduleVariable &&
        (source_.variables[operand.index].space != Space::global || !inArena(operand.index))) {
      operand.index = includeVariable(operand.index);
      return;
    }
    if (instruction.opcode == ptx::Opcode::call)
      refuse(editor.function(), instruction, "names a table or a function as an operand");
    if (instruction.opcode == ptx::Opcode::mov && ptx::sizeOf(instruction.type()) != 8) {
      refuse(editor.function(), instruction, "takes an address in other than 64 bits");
    }
    operand = operand.kind == Kind::function
                  ? integer(static_cast<std::int64_t>(functionAddress(operand.index)))
                  : loadHome(editor, operand);
  }

  void adaptConstantCrossing(Editor& editor, Instruction& instruction, const Origins& origins) {
    const std::optional<Operand> origin = origins.variableIn(instruction.operands[1]);
    if (origin && inArena(origin->index) && instruction.opcode == ptx::Opcode::cvta &&
        !instruction.has("to")) {
      return editor.emit("mov.b64", {instruction.operands[0], loadHome(editor, *origin)}, instruction.guard);
    }
    for (Operand& operand : instruction.operands) {
      ptx::walkOperand(operand, [&](Operand& part) { adaptSymbol(editor, instruction, part); });
    }
    std::vector<ConstantHomes> constants;
    for (std::uint32_t index = 0; index < source_.variables.size(); ++index) {
      if (source_.variables[index].space != Space::constant || !inArena(index)) continue;
      constants.push_back({{.kind = Kind::moduleVariable, .index = includeVariable(index)},
                           loadHome(editor, {.kind = Kind::moduleVariable, .index = index}),
                           source_.variables[index].size});
    }
    emitConstantCrossing(editor, std::move(instruction), constants);
  }

  void adaptCallee(Editor& editor, Operand& callee, bool wrapped) {
    if (callee.kind == Kind::function) {
      callee.index = wrapped ? includeWrapper(callee.index) : includeFunction(callee.index);
      return;
    }
    if (!table_) table_ = addFunctionTable();
    const std::uint64_t lastEntry = module_.variables[*table_].size - tableEntrySize;
    const Operand distance = editor.compute(
        Type::b64, "sub.s64", {callee, integer(static_cast<std::int64_t>(firstFunctionAddress))});
    const Operand offset = editor.compute(Type::b64, "min.u64", {distance, integer(lastEntry)});
    const Operand table =
        editor.compute(Type::b64, "mov.u64", {{.kind = Kind::moduleVariable, .index = *table_}});
    const Operand entry = editor.compute(Type::b64, "add.s64", {table, offset});
    callee = editor.compute(Type::b64, "ld.global.nc.u64", {addressOf(entry)});
  }

  // Holds the real address of each function that can be called through a pointer. Every other entry, the last
  // one among them, is that of a function that traps.
  std::uint32_t addFunctionTable() {
    std::vector<std::uint32_t> callable = ptx::addressTakenFunctions(source_);
    std::erase_if(callable, [&](std::uint32_t index) { return source_.functions[index].isKernel; });
    const std::uint32_t invalid =
        addFunction({.name = std::string(reservedMark) + "invalid_call",
                     .defined = true,
                     .body = {ptx::makeInstruction("trap"), ptx::makeInstruction("ret")}});
    std::vector<std::uint32_t> entries(callable.empty() ? 1 : callable.back() + 2, invalid);
    for (const std::uint32_t index : callable) entries[index] = includeFunction(index);

    ptx::Variable table{.name = std::string(reservedMark) + "functions",
                        .type = Type::u64,
                        .array = true,
                        .alignment = tableEntrySize};
    for (const std::uint32_t function : entries) {
      table.relocations.push_back({table.size, {.kind = Kind::function, .index = function}});
      table.size += tableEntrySize;
    }
    return addVariable(std::move(table));
  }

  const ptx::Module& source_;
  std::uint32_t kernel_;
  const std::vector<RangeCheck>& checks_;
  const std::vector<Detour>& detours_;
  RewrittenKernel& result_;
  ptx::Module module_;
  // Each from an index in the source:
  std::map<std::uint32_t, std::uint32_t> functions_, wrappers_, variables_, slots_;
  std::map<std::uint32_t, bool> inArena_;
  std::deque<std::pair<std::uint32_t, std::uint32_t>> pending_;
  std::optional<std::uint32_t> table_;
};

void makeRoomForParameters(ptx::Module& module, const ptx::Function& kernel) {
  const std::uint32_t size = ptx::parameterLayout(kernel).size;
  if (size > ptx::limits::parameterBytes) {
    throw ptx::FormatError("the parameters of " + kernel.name + " take " + std::to_string(size) +
                           " bytes with adsm's own, past CUDA's limit of " +
                           std::to_string(ptx::limits::parameterBytes) + ": pass the largest by pointer");
  }
  constexpr std::uint32_t olderLimit = 4096;
  constexpr std::pair<unsigned, unsigned> versionWithoutOlderLimit{8, 1};
  if (size > olderLimit && std::pair(module.versionMajor, module.versionMinor) < versionWithoutOlderLimit) {
    std::tie(module.versionMajor, module.versionMinor) = versionWithoutOlderLimit;
  }
}

}  // namespace

bool livesInArena(const ptx::Module& module, std::uint32_t variable) {
  const ptx::Variable& declared = module.variables.at(variable);
  if (declared.space != Space::global && declared.space != Space::constant) return false;
  if (declared.linkage == ptx::Linkage::external) return false;
  if (!isCompilerData(declared)) return true;
  // An initial value in the arena can only point to what has one address for all devices.
  return std::ranges::any_of(module.variables, [&](const ptx::Variable& other) {
    return std::ranges::any_of(other.relocations, [&](const ptx::Relocation& relocation) {
      return relocation.target.kind == Kind::moduleVariable && relocation.target.index == variable;
    });
  });
}

std::uint64_t functionAddress(std::uint32_t function) {
  return firstFunctionAddress + function * tableEntrySize;
}

RewrittenKernel rewrite(const ptx::Module& module, std::uint32_t kernel,
                        const std::vector<RangeCheck>& checks, const std::vector<Detour>& detours) {
  const ptx::Function& original = module.functions.at(kernel);
  if (!original.isKernel || !original.defined)
    throw ptx::FormatError(original.name + " is not a kernel that this module defines");
  for (const RangeCheck& check : checks) {
    if (check.site.function != kernel || check.site.instruction >= original.body.size()) {
      throw std::invalid_argument("a range check for " + original.name + " is not in the kernel's own body");
    }
  }
  RewrittenKernel result;
  ptx::Module rewritten = Extractor(module, kernel, checks, detours, result).extract();
  for (ptx::Function& function : rewritten.functions) translateAddresses(function);
  finishEnvironment(rewritten, result.variables.size());
  makeRoomForParameters(rewritten, rewritten.functions.front());
  result.ptx = ptx::print(rewritten);
  return result;
}

}  // namespace adsm::partition
