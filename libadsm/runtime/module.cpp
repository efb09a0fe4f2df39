#include "libadsm/runtime/module.hpp"

#include <fmt/format.h>

#include <cstring>

#include "libadsm/runtime/kernel.hpp"

namespace adsm::runtime {
namespace {

// What the oldest device can run, they all can.
unsigned commonArchitecture(const Context& context) {
  int oldest = INT32_MAX;
  for (const transfer::Device& device : *context.machine)
    oldest = std::min(oldest, device.info().architecture);
  return oldest;
}

Error unreadable(const std::string& name, const ptx::FormatError& error) {
  return {adsmErrorInvalidModule, fmt::format("cannot read the device code of {}: {}", name, error.what())};
}

}  // namespace

Module::Module(const void* wrapper) : wrapper_(wrapper) {}

Module::Module(std::string path, std::vector<std::byte> file)
    : name_(std::move(path)), file_(std::move(file)) {}

Module::~Module() = default;

bool Module::hasPtx(const Context& context) try {
  if (!texts_) {
    std::vector<std::string> texts;
    const auto units =
        wrapper_ != nullptr ? ptx::unwrap(wrapper_).units : std::vector{std::span<const std::byte>(file_)};
    for (const std::span<const std::byte> unit : units) {
      std::optional<std::string> text = ptx::extractPtx(unit, commonArchitecture(context));
      // PTX that is too new for a GPU is the driver's to refuse, and its message says so.
      if (!text) text = ptx::extractPtx(unit, INT32_MAX);
      if (text) texts.push_back(std::move(*text));
    }
    texts_ = std::move(texts);
  }
  return !texts_->empty();
} catch (const ptx::FormatError& error) {
  throw unreadable(name_, error);
}

const ptx::Module& Module::ir(const Context& context, std::string_view kernel) try {
  if (!code_ && hasPtx(context)) {
    addresses_.resize(code_.emplace(*texts_).module().variables.size());
    for (std::string& text : *texts_) std::string().swap(text);
    // A mistake in a file is reported when it is loaded.
    if (wrapper_ == nullptr) {
      for (const ptx::Function& function : code_->module().functions)
        code_->readKernel(std::string(function.name));
    }
  }
  if (!kernel.empty()) code_.value().readKernel(kernel);
  return code_.value().module();
} catch (const ptx::FormatError& error) {
  throw unreadable(name_, error);
}

CUmodule Module::native(const Context& context) {
  if (native_ != nullptr) return native_;
  const void* image = wrapper_ != nullptr ? ptx::unwrap(wrapper_).whole.data() : file_.data();
  const CUresult result = (*context.machine)[0].use().ModuleLoadDataEx(&native_, image, 0, nullptr, nullptr);
  if (result == CUDA_ERROR_NO_BINARY_FOR_GPU) {
    throw Error(
        adsmErrorNoPtx,
        fmt::format("{} has no PTX, and no machine code for this device; build it with `adsm nvcc`, or add "
                    "code=compute_XX to its -gencode",
                    name_),
        result);
  }
  context.machine->check(result, fmt::format("load the device code of {}", name_));
  return native_;
}

Kernel& Module::kernel(const std::string& name) {
  std::unique_ptr<Kernel>& kernel = kernels_[name];
  if (!kernel) kernel = std::make_unique<Kernel>(*this, name);
  return *kernel;
}

std::uint64_t Module::place(Context& context, std::uint32_t index) {
  if (addresses_[index] != 0) return addresses_[index];
  const ptx::Variable& variable = code_->module().variables[index];
  memory::Region& region = context.heap.addRegion(
      std::max<std::uint64_t>(variable.size, 1),
      variable.managed ? memory::Region::Kind::shared : memory::Region::Kind::deviceOnly, variable.alignment);
  addresses_[index] = region.bytes.begin;
  context.variables.insert(region.bytes.begin);
  const std::vector<std::uint8_t> content = initialContent(context, index);
  context.coherence.initialise(region, std::as_bytes(std::span(content)));
  return region.bytes.begin;
}

std::vector<std::uint8_t> Module::initialContent(Context& context, std::uint32_t index) {
  const ptx::Variable& variable = code_->module().variables[index];
  std::vector<std::uint8_t> content = variable.initialValue;
  for (const ptx::Relocation& relocation : variable.relocations) {
    const ptx::Operand& target = relocation.target;
    const std::uint64_t address = target.kind == ptx::Operand::Kind::function
                                      ? partition::functionAddress(target.index)
                                      : place(context, target.index) + target.value;
    const std::span bytes = std::as_bytes(std::span(&address, 1));
    const std::span part = relocation.byte < 0 ? bytes : bytes.subspan(relocation.byte, 1);
    content.resize(std::max<std::uint64_t>(content.size(), relocation.offset + part.size()));
    std::memcpy(&content[relocation.offset], part.data(), part.size());
  }
  return content;
}

std::span<std::byte> Module::variable(Context& context, const std::string& name) {
  if (hasPtx(context)) {
    const std::optional<std::uint32_t> index = ir(context).findVariable(name);
    const ptx::Variable* found = index ? &code_->module().variables[*index] : nullptr;
    if (found != nullptr && (found->space == ptx::Space::global || found->space == ptx::Space::constant)) {
      return {pointerTo(place(context, *index)), found->size};
    }
  } else {
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    CUmodule loaded = native(context);
    if ((*context.machine)[0].use().ModuleGetGlobal(&address, &bytes, loaded, name.c_str()) == CUDA_SUCCESS) {
      context.outside.add({MemoryKind::device, pointerTo(address), bytes, pointerTo(address)});
      context.variables.insert(address);
      return {pointerTo(address), bytes};
    }
  }
  throw Error(adsmErrorInvalidHandle, fmt::format("{} has no variable named {}", name_, name));
}

}  // namespace adsm::runtime
