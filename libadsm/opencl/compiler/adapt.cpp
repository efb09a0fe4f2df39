#include "libadsm/opencl/compiler/adapt.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "libadsm/opencl/compiler/launch_values.h"
#include "libadsm/opencl/compiler/options.hpp"
#include "libadsm/ptx/ir.hpp"
#include "libadsm/transfer/range.hpp"

namespace adsm::opencl {
namespace {

using ptx::Operand;
using ptx::Space;
using Kind = Operand::Kind;

[[noreturn]] void refuse(const std::string& why) {
  throw BuildFailure{BuildFailure::Cause::code, "error: " + why + "\n"};
}

void requireDefinitions(const ptx::Module& module) {
  for (const ptx::Function& function : module.functions) {
    if (function.defined || function.name == "vprintf") continue;
    const std::unique_ptr<char, decltype(&std::free)> readable(
        function.name.starts_with("_Z")
            ? abi::__cxa_demangle(function.name.c_str(), nullptr, nullptr, nullptr)
            : nullptr,
        &std::free);
    refuse(fmt::format("function {} is called but not defined", readable ? readable.get() : function.name));
  }
  for (const ptx::Variable& variable : module.variables) {
    if (variable.linkage == ptx::Linkage::external)
      refuse("variable " + variable.name + " is used but not defined");
  }
}

// Under this prefix the runtime leaves a variable in each device's module, as nothing can write it.
void moveConstantsToGlobal(ptx::Module& module) {
  for (ptx::Variable& variable : module.variables) {
    if (variable.space != Space::constant) continue;
    variable.space = Space::global;
    variable.linkage = ptx::Linkage::internal;
    variable.name = "__opencl_constant_" + variable.name;
  }
  for (ptx::Function& function : module.functions) {
    for (ptx::Instruction& instruction : function.body) {
      if (instruction.space != Space::constant) continue;
      instruction.space = Space::global;
      const auto space = std::ranges::find(instruction.modifiers, "const");
      *space = "global";
      if (instruction.opcode == ptx::Opcode::ld && !instruction.has("volatile"))
        instruction.modifiers.insert(space + 1, "nc");
    }
  }
}

std::optional<unsigned> launchValueReadBy(const ptx::Instruction& instruction) {
  constexpr std::string_view prefix = "%envreg";
  if (instruction.operands.size() != 2 || !instruction.operands[1].name.starts_with(prefix))
    return std::nullopt;
  return std::stoi(instruction.operands[1].name.substr(prefix.size()));
}

void addLaunchValues(ptx::Function& kernel) {
  const Operand values{.kind = Kind::localVariable,
                       .index = static_cast<std::uint32_t>(kernel.variables.size())};
  kernel.variables.push_back({.name = kernel.name + "_launch_values",
                              .space = Space::param,
                              .array = true,
                              .size = ADSM_LAUNCH_VALUES * sizeof(std::uint64_t),
                              .alignment = sizeof(std::uint64_t)});
  kernel.parameters.push_back(values);
  for (ptx::Instruction& instruction : kernel.body) {
    const std::optional<unsigned> value = launchValueReadBy(instruction);
    if (!value) continue;
    const Operand address{.kind = Kind::address, .value = *value * std::int64_t{8}, .elements = {values}};
    instruction = ptx::makeInstruction("ld.param.u64", {instruction.operands[0], address});
  }
}

// Adds the address of `memory` to each local argument, where that is loaded.
void placeLocalArguments(ptx::Function& kernel, const Operand& memory) {
  for (std::size_t index = 0; index < kernel.body.size(); ++index) {
    const ptx::Instruction& load = kernel.body[index];
    if (load.opcode != ptx::Opcode::ld || load.space != Space::param) continue;
    const Operand& source = load.operands[1].elements.front();
    if (source.kind != Kind::localVariable || kernel.variables[source.index].pointee != Space::shared)
      continue;

    const Operand pointer = load.operands[0];
    const ptx::Type type = kernel.registers[pointer.index].type;
    const std::string suffix = fmt::format(".u{}", 8 * ptx::sizeOf(type));
    const Operand base{.kind = Kind::reg, .index = static_cast<std::uint32_t>(kernel.registers.size())};
    kernel.registers.push_back({fmt::format("%local_base_{}_", index), type});
    kernel.body.insert(kernel.body.begin() + index + 1,
                       {ptx::makeInstruction("mov" + suffix, {base, memory}),
                        ptx::makeInstruction("add" + suffix, {pointer, pointer, base})});
    for (ptx::Label& label : kernel.labels) label.position += label.position > index ? 2 : 0;
  }
}

void measure(const ptx::Module& module, std::uint32_t index, Signature& signature) {
  const ptx::Function& kernel = module.functions[index];
  if (kernel.parameters.size() != signature.parameters.size())
    refuse(fmt::format("kernel {} has a parameter that takes no bytes", kernel.name));
  for (std::size_t place = 0; place < kernel.parameters.size(); ++place) {
    const ptx::Variable& parameter = kernel.variables[kernel.parameters[place].index];
    signature.parameters[place].bytes = parameter.size;
    signature.parameters[place].alignment = std::max(parameter.pointeeAlignment, 1U);
  }
  const auto count = [&](const ptx::Variable& variable) {
    std::size_t& total = variable.space == Space::shared ? signature.localBytes : signature.privateBytes;
    if (variable.space == Space::shared || variable.space == Space::local)
      total = roundUp(total, variable.alignment) + variable.size;
  };
  const ptx::Reach reach = ptx::reachOf(module, index);
  for (const std::uint32_t variable : reach.variables) count(module.variables[variable]);
  for (const std::uint32_t function : reach.functions) {
    std::ranges::for_each(module.functions[function].variables, count);
    signature.prints |= module.functions[function].name == "vprintf";
  }
}

}  // namespace

std::string adaptToCuda(const std::string& text, std::vector<Signature>& kernels) try {
  ptx::Module module = ptx::parse(text);
  requireDefinitions(module);
  moveConstantsToGlobal(module);
  const Operand localMemory{.kind = Kind::moduleVariable,
                            .index = static_cast<std::uint32_t>(module.variables.size())};
  module.variables.push_back({.name = "__opencl_local_arguments",
                              .space = Space::shared,
                              .linkage = ptx::Linkage::external,
                              .array = true,
                              .alignment = ADSM_LOCAL_ALIGNMENT});

  for (Signature& signature : kernels) {
    const std::optional<std::uint32_t> index = module.findFunction(signature.name);
    if (!index) refuse(fmt::format("PTX cannot name a kernel {}", signature.name));
    measure(module, *index, signature);
    ptx::Function& kernel = module.functions[*index];
    kernel.linkage = ptx::Linkage::visible;
    placeLocalArguments(kernel, localMemory);
    for (ptx::Variable& variable : kernel.variables) variable.pointee.reset(), variable.pointeeAlignment = 0;
    addLaunchValues(kernel);
    // So that the driver leaves registers for a group of that size.
    const auto [x, y, z] = signature.requiredGroup;
    if (x != 0) kernel.directives.push_back({"maxntid", {x, y, z}});
  }
  for (ptx::Function& function : module.functions) {
    if (!function.defined) function.linkage = ptx::Linkage::external;
    if (std::ranges::any_of(function.body,
                            [](const auto& one) { return launchValueReadBy(one).has_value(); }))
      refuse(fmt::format("function {} is recursive, which OpenCL does not allow", function.name));
  }
  return ptx::print(module);
} catch (const ptx::FormatError& error) {
  refuse(fmt::format("cannot read the compiler's PTX: {}", error.what()));
}

}  // namespace adsm::opencl
