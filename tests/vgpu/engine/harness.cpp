#include "tests/vgpu/engine/harness.hpp"

#include <fstream>
#include <map>
#include <sstream>

namespace adsm::vgpu::test {

Loaded::Loaded(const std::string& text) : module_(std::make_shared<ptx::Module>(ptx::parse(text))) {
  for (const ptx::Variable& variable : module_->variables) {
    memory_.push_back(variable.initialValue);
    memory_.back().resize(variable.size);
    addresses_.push_back(deviceAddress(memory_.back().data()));
  }
  for (std::size_t i = 0; i < memory_.size(); ++i) {
    for (const auto& [offset, target, generic, byte] : module_->variables[i].relocations) {
      const std::uint64_t address = target.kind == ptx::Operand::Kind::function
                                        ? functionAddress(target.index)
                                        : addresses_[target.index] + target.value;
      const std::uint64_t bytes = byte < 0 ? address : address >> 8 * byte;
      std::memcpy(&memory_[i][offset], &bytes, byte < 0 ? sizeof bytes : 1);
    }
  }
}

Kernel Loaded::compile(const std::string& kernel, bool checking) const {
  return {module_, module_->findFunction(kernel).value(), checking};
}

const Loaded& built(const std::string& name) {
  static std::map<std::string, Loaded> modules;
  if (!modules.contains(name)) {
    std::ostringstream text;
    text << std::ifstream(PTX_FOLDER "/" + name + ".ptx").rdbuf();
    modules.emplace(name, text.str());
  }
  return modules.at(name);
}

Loaded kernelOf(const std::string& body, const std::string& declarations) {
  return Loaded(".version 9.0\n.target sm_90\n.address_size 64\n" + declarations + R"(
    .entry k(.param .u64 argument) {
      .reg .pred %p<10>; .reg .b16 %h<10>; .reg .b32 %r<10>, %t; .reg .b64 %d<10>, %data, %mine;
      ld.param.u64 %data, [argument];
      mov.u32 %t, %tid.x;
      mad.wide.u32 %mine, %t, 4, %data;
    )" + body + "\nret;\n}");
}

testing::AssertionResult succeeds(const std::optional<KernelFailure>& failure) {
  return failure ? testing::AssertionFailure() << failure->message : testing::AssertionSuccess();
}

testing::AssertionResult failsWith(const std::optional<KernelFailure>& failure, KernelFailure::Kind kind,
                                   const std::string& words) {
  if (!failure) return testing::AssertionFailure() << "the kernel succeeded";
  if (failure->kind == kind && failure->message.find(words) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "kind " << static_cast<int>(failure->kind) << ": "
                                     << failure->message;
}

}  // namespace adsm::vgpu::test
