// The calls that load modules and look into them.
#include "libadsm/vgpu/device/module.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "libadsm/ptx/image.hpp"
#include "libadsm/vgpu/device/calls.hpp"
#include "libadsm/vgpu/device/handles.hpp"
#include "libadsm/vgpu/device/machine.hpp"

namespace adsm::vgpu::device {
namespace {

auto& modules() {
  return immortal<HandleTable<CUmodule, LoadedModule>>("module");
}

auto& functions() {
  return immortal<HandleTable<CUfunction, LoadedFunction>>("function");
}

// Our own architecture's PTX if there is some, and otherwise the oldest: it has the fewest new instructions.
std::string ptxIn(const void* image) {
  try {
    const std::span<const std::byte> bytes = ptx::imageAt(image);
    for (const unsigned architecture :
         {properties::architecture, 80U, 89U, 90U, 100U, 103U, 110U, 120U, 121U, 9999U}) {
      if (std::optional<std::string> text = ptx::extractPtx(bytes, architecture)) return std::move(*text);
    }
  } catch (const ptx::FormatError& error) {
    throw Failure(CUDA_ERROR_INVALID_IMAGE, error.what());
  }
  throw Failure(CUDA_ERROR_NO_BINARY_FOR_GPU, "the image holds no PTX, and virtual GPUs run nothing else");
}

bool inDeviceMemory(const ptx::Variable& variable) {
  return variable.space == ptx::Space::global || variable.space == ptx::Space::constant;
}

// Puts `variable` after `used` bytes, and returns its offset.
std::uint64_t place(std::uint64_t& used, const ptx::Variable& variable) {
  require(variable.size < displacement() && used < displacement(), "a variable is too large",
          CUDA_ERROR_OUT_OF_MEMORY);
  const std::uint64_t offset = roundUp(used, std::max(variable.alignment, 1U));
  used = offset + variable.size;
  return offset;
}

void initialise(const ptx::Variable& variable, std::byte* bytes,
                const std::vector<std::uint64_t>& addresses) {
  std::copy_n(reinterpret_cast<const std::byte*>(variable.initialValue.data()), variable.initialValue.size(),
              bytes);
  for (const ptx::Relocation& relocation : variable.relocations) {
    const ptx::Operand& target = relocation.target;
    const std::uint64_t address = target.kind == ptx::Operand::Kind::function
                                      ? functionAddress(target.index)
                                      : addresses[target.index] + target.value;
    if (relocation.byte < 0) {
      std::memcpy(bytes + relocation.offset, &address, sizeof address);
    } else {
      bytes[relocation.offset] = static_cast<std::byte>(address >> (8 * relocation.byte));
    }
  }
}

void createVariables(LoadedModule& module) {
  const std::vector<ptx::Variable>& variables = module.program->code().variables;
  module.variables.resize(variables.size());
  if (std::ranges::none_of(variables, inDeviceMemory)) return;
  std::uint64_t used = 0;
  for (std::size_t index = 0; index < variables.size(); ++index) {
    if (!inDeviceMemory(variables[index])) continue;
    if (variables[index].linkage == ptx::Linkage::external) {
      throw Failure(CUDA_ERROR_INVALID_PTX, "unresolved extern variable " + variables[index].name);
    }
    module.variables[index] = place(used, variables[index]);
  }
  module.storage =
      machine().memory.allocateInternal(module.context->device, std::max<std::uint64_t>(used, 1), true);
  for (std::size_t index = 0; index < variables.size(); ++index) {
    if (inDeviceMemory(variables[index])) module.variables[index] += module.storage->address;
  }
  for (std::size_t index = 0; index < variables.size(); ++index) {
    if (inDeviceMemory(variables[index]))
      initialise(variables[index], onCpu(module.variables[index]), module.variables);
  }
}

// From the declarations alone, so that nothing is compiled.
void measure(LoadedFunction& function) {
  const ptx::Module& code = function.module->program->code();
  const auto count = [&](const ptx::Variable& variable) {
    if (variable.space == ptx::Space::shared && variable.size != 0)
      place(function.staticSharedBytes, variable);
    if (variable.space == ptx::Space::local) place(function.localBytes, variable);
    if (variable.space == ptx::Space::constant) place(function.constantBytes, variable);
  };
  const ptx::Reach reach = ptx::reachOf(code, function.index);
  for (const std::uint32_t index : reach.variables) count(code.variables[index]);
  for (const std::uint32_t index : reach.functions)
    std::ranges::for_each(code.functions[index].variables, count);
  require(function.staticSharedBytes <= properties::sharedBytesByDefault,
          "the kernel declares more than 48 KiB of shared memory", CUDA_ERROR_INVALID_PTX);
  function.maxDynamicSharedBytes =
      static_cast<int>(properties::sharedBytesByDefault - function.staticSharedBytes);
  function.parameters = ptx::parameterLayout(function.code());
  function.maxThreads = properties::threadsPerBlock;
  for (const ptx::Directive& directive : function.code().directives) {
    if (directive.name != "maxntid" && directive.name != "reqntid") continue;
    std::uint64_t threads = 1;
    for (const std::uint64_t extent : directive.values) threads *= extent;
    function.maxThreads = std::min(function.maxThreads, threads);
  }
}

// The two logs of cuModuleLoadDataEx. Its other options steer an optimiser that is not here.
void writeLogs(std::span<const CUjit_option> options, void** values, std::string_view error) {
  const auto write = [&](CUjit_option bufferOption, CUjit_option sizeOption, std::string_view text) {
    const auto buffer = std::ranges::find(options, bufferOption),
               size = std::ranges::find(options, sizeOption);
    if (buffer == options.end() || size == options.end()) return;
    auto* characters = static_cast<char*>(values[buffer - options.begin()]);
    void*& sizeValue = values[size - options.begin()];
    const auto room = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(sizeValue));
    if (characters == nullptr || room == 0) return;
    const std::size_t length = text.copy(characters, room - 1);
    characters[length] = '\0';
    sizeValue = reinterpret_cast<void*>(length);
  };
  write(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
  write(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, error);
}

}  // namespace

std::shared_ptr<Program> Program::of(const std::string& text) {
  struct Loaded {
    std::mutex mutex;
    std::unordered_map<std::string, std::weak_ptr<Program>> programs;
  };
  auto& loaded = immortal<Loaded>();
  const std::lock_guard lock(loaded.mutex);
  std::erase_if(loaded.programs, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Program>& known = loaded.programs[text];
  std::shared_ptr<Program> program = known.lock();
  if (!program) known = program = std::make_shared<Program>(text);
  return program;
}

Program::Program(const std::string& text) try
    : code_(std::make_shared<ptx::Module>(ptx::parse(text))), compiled_(2 * code_->functions.size()) {
} catch (const ptx::FormatError& error) {
  throw Failure(CUDA_ERROR_INVALID_PTX, error.what());
}

const Kernel& Program::kernel(std::uint32_t function, bool observed) {
  Compiled& compiled = compiled_[2 * function + (observed ? 1 : 0)];
  const std::lock_guard lock(compiled.mutex);
  try {
    if (!compiled.kernel)
      compiled.kernel = std::make_unique<Kernel>(code_, function, machine().checking(), observed,
                                                 machine().timing != nullptr);
  } catch (const CompileError& error) {
    throw Failure(CUDA_ERROR_INVALID_PTX, error.what());
  }
  return *compiled.kernel;
}

std::shared_ptr<LoadedFunction> functionOf(CUfunction handle) {
  return functions().at(handle);
}

CUresult calls::ModuleLoadDataEx(CUmodule* handle, const void* image, unsigned optionCount,
                                 CUjit_option* options, void** optionValues) {
  auto module = std::make_shared<LoadedModule>();
  module->context = &currentContext();
  CUmodule& result = output(handle);
  require(image != nullptr, "the image is null");
  require(optionCount == 0 || (options != nullptr && optionValues != nullptr), "the options are null");
  try {
    module->program = Program::of(ptxIn(image));
    createVariables(*module);
  } catch (const Failure& failure) {
    writeLogs({options, optionCount}, optionValues, failure.what());
    throw;
  }
  writeLogs({options, optionCount}, optionValues, "");
  result = modules().add(std::move(module));
  return CUDA_SUCCESS;
}

CUresult calls::ModuleUnload(CUmodule handle) {
  const std::shared_ptr<LoadedModule> module = modules().remove(handle);
  const std::lock_guard lock(module->mutex);
  for (const auto& [index, function] : module->functions) functions().remove(function);
  return CUDA_SUCCESS;
}

CUresult calls::ModuleGetFunction(CUfunction* handle, CUmodule moduleHandle, const char* name) {
  const std::shared_ptr<LoadedModule> module = modules().at(moduleHandle);
  const ptx::Module& code = module->program->code();
  const std::optional<std::uint32_t> index = code.findFunction(&input(name));
  if (!index || !code.functions[*index].isKernel || !code.functions[*index].defined) {
    throw Failure(CUDA_ERROR_NOT_FOUND, std::string("the module has no kernel named ") + name);
  }
  const std::lock_guard lock(module->mutex);
  if (!module->functions.contains(*index)) {
    auto function = std::make_shared<LoadedFunction>();
    function->module = module;
    function->index = *index;
    measure(*function);
    module->functions[*index] = functions().add(std::move(function));
  }
  output(handle) = module->functions[*index];
  return CUDA_SUCCESS;
}

CUresult calls::ModuleGetGlobal(CUdeviceptr* address, std::size_t* bytes, CUmodule handle, const char* name) {
  const std::shared_ptr<LoadedModule> module = modules().at(handle);
  const ptx::Module& code = module->program->code();
  const std::optional<std::uint32_t> index = code.findVariable(&input(name));
  if (!index || !inDeviceMemory(code.variables[*index])) {
    throw Failure(CUDA_ERROR_NOT_FOUND, std::string("the module has no variable named ") + name);
  }
  require(address != nullptr || bytes != nullptr, "neither result is asked for");
  if (address != nullptr) *address = module->variables[*index];
  if (bytes != nullptr) *bytes = code.variables[*index].size;
  return CUDA_SUCCESS;
}

}  // namespace adsm::vgpu::device
