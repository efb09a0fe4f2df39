#include "libadsm/runtime/kernel.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <array>
#include <bit>
#include <cstdlib>

#include "libadsm/runtime/module.hpp"

namespace adsm::runtime {
namespace {

Error noSuchKernel(const Module& module, const std::string& name) {
  return {adsmErrorInvalidKernel, fmt::format("{} has no kernel named {}", module.name(), name)};
}

CUdeviceptr globalOf(const transfer::Device& device, CUmodule module, const char* name) {
  CUdeviceptr address = 0;
  device.check(device.use().ModuleGetGlobal(&address, nullptr, module, name), "find a module's variable");
  return address;
}

}  // namespace

CUmodule loadPtx(const transfer::Device& device, const std::string& ptx, const std::string& kernel) {
  std::array<char, 4096> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
  CUmodule module = nullptr;
  const CUresult result =
      device.use().ModuleLoadDataEx(&module, ptx.c_str(), options.size(), options.data(), values.data());
  device.check(result, fmt::format("load kernel {}{}", kernel,
                                   log[0] != '\0' ? fmt::format(" ({})", log.data()) : ""));
  return module;
}

std::string readableName(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr,
      &std::free);
  std::string name = demangled ? demangled.get() : symbol;
  if (name.starts_with("void ")) name.erase(0, std::string_view("void ").size());
  for (int depth = 0; name.ends_with(')') || (depth > 0 && !name.empty());) {
    depth += static_cast<int>(name.back() == ')') - static_cast<int>(name.back() == '(');
    name.pop_back();
    if (depth == 0) break;
  }
  return name;
}

const ptx::ParameterLayout& Kernel::parameters(Context& context) {
  if (!parameters_ && module_.hasPtx(context)) findInIr(context);
  if (!parameters_) findInDriver(context);
  return *parameters_;
}

void Kernel::findInIr(Context& context) {
  const ptx::Module& ir = module_.ir(context, name_);
  const std::optional<std::uint32_t> index = ir.findFunction(name_);
  if (!index || !ir.functions[*index].isKernel) throw noSuchKernel(module_, name_);
  index_ = *index;
  std::vector<Range> constants;
  const ptx::Reach reach = ptx::reachOf(ir, index_);
  for (const std::uint32_t function : reach.functions)
    context.hasDeviceHeap = context.hasDeviceHeap || ir.functions[function].name == "malloc";
  for (const std::uint32_t variable : reach.variables) {
    if (!partition::livesInArena(ir, variable)) continue;
    const std::uint64_t address = module_.place(context, variable);
    if (ir.variables[variable].space == ptx::Space::constant) {
      constants.push_back({address, address + ir.variables[variable].size});
    }
  }
  constants_ = RangeSet::unionOf(std::move(constants));
  form_.emplace(ir, index_);
  parameters_ = ptx::parameterLayout(ir.functions[index_]);
  for (std::uint64_t byte = 0; byte < parameters_->size; ++byte) {
    if (form_->traits().relevantArguments[byte]) relevantArguments_.append({byte, byte + 1});
  }
}

void Kernel::findInDriver(Context& context) {
  CUmodule loaded = nullptr;
  try {
    loaded = module_.native(context);
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("cannot run kernel {}: {}", readableName(name_), error.what()),
                error.driverResult());
  }
  const driver::Driver& driver = (*context.machine)[0].use();
  if (driver.ModuleGetFunction(&native_, loaded, name_.c_str()) != CUDA_SUCCESS)
    throw noSuchKernel(module_, name_);
  ptx::ParameterLayout layout;
  for (std::size_t offset = 0, size = 0;
       driver.FuncGetParamInfo(native_, layout.slots.size(), &offset, &size) == CUDA_SUCCESS;) {
    layout.slots.push_back({static_cast<std::uint32_t>(offset), static_cast<std::uint32_t>(size)});
    layout.size = static_cast<std::uint32_t>(offset + size);
  }
  parameters_ = std::move(layout);
}

LoadedKernel& Kernel::load(Context& context, const partition::Variant& wanted, int device) {
  auto variant = std::find_if(variants_.begin(), variants_.end(),
                              [&](const Variant& own) { return own.what == wanted; });
  if (variant == variants_.end()) {
    try {
      variant = variants_.insert(variant, {wanted, partition::rewrite(*form_, wanted), {}});
    } catch (const ptx::FormatError& error) {
      throw Error(adsmErrorInvalidModule,
                  fmt::format("cannot run kernel {}: {}", readableName(name_), error.what()));
    }
  }
  auto loaded = variant->loaded.find(device);
  if (loaded == variant->loaded.end()) {
    loaded =
        variant->loaded.emplace(device, loadOn(context, variant->code, (*context.machine)[device])).first;
  }
  return loaded->second;
}

LoadedKernel Kernel::loadOn(Context& context, const partition::RewrittenKernel& code,
                            transfer::Device& device) {
  const ptx::Module& ir = module_.ir(context);
  const driver::Driver& driver = device.use();
  CUmodule module = context.coherence.withRoom(
      device.index(), [&] { return loadPtx(device, code.ptx, readableName(name_)); });
  LoadedKernel loaded;
  device.check(driver.ModuleGetFunction(&loaded.function, module, name_.c_str()), "find a kernel");
  for (const auto& [which, value] : attributes_) {
    device.check(driver.FuncSetAttribute(loaded.function, which, value), "set a kernel's attribute");
  }
  for (const std::uint32_t index : code.constants) {
    const std::uint64_t home = module_.place(context, index);
    loaded.constants.push_back({{home, home + ir.variables[index].size},
                                globalOf(device, module, ir.variables[index].name.c_str())});
  }

  const Range arena = context.coherence.arena().range();
  const partition::Environment environment{.arenaBegin = arena.begin,
                                           .arenaSize = arena.size(),
                                           .windowOffset = context.coherence.window(device.index()).offset(),
                                           .missReport = addressOf(context.missReport),
                                           .tag = addressOf(this)};
  const auto header =
      std::bit_cast<std::array<std::uint64_t, sizeof environment / sizeof(std::uint64_t)>>(environment);
  std::vector<std::uint64_t> words(header.begin(), header.end());
  for (const std::uint32_t index : code.variables) words.push_back(module_.place(context, index));

  transfer::Queue& queue = device.stamps();
  const CUdeviceptr target = globalOf(device, module, partition::environmentName);
  device.check(driver.MemcpyHtoDAsync(target, words.data(), std::span(words).size_bytes(), queue.begin({})),
               "set up a kernel");
  transfer::FenceSet done;
  done.add(queue.end());
  context.machine->wait(done, nullptr);
  return loaded;
}

CUfunction Kernel::onFirstDevice(Context& context) {
  parameters(context);
  if (native_ != nullptr) return native_;
  return load(context, {}, 0).function;
}

void Kernel::setAttribute(Context& context, CUfunction_attribute attribute, int value) {
  const auto set = [&](int device, CUfunction function) {
    context.machine->check((*context.machine)[device].use().FuncSetAttribute(function, attribute, value),
                           "set a kernel's attribute");
  };
  set(0, onFirstDevice(context));
  // The driver may now refuse what it has accepted.
  if (std::exchange(attributes_[attribute], value) > value) plans_.clear();
  for (const Variant& variant : variants_) {
    for (const auto& [device, loaded] : variant.loaded) set(device, loaded.function);
  }
}

std::string kernelName(const void* kernel) {
  return lookUpKernel(kernel).name();
}

const ptx::ParameterLayout& kernelParameters(const void* kernel) {
  const Session session;
  return lookUpKernel(kernel).parameters(*session);
}

CUfunction driverFunction(const void* kernel) {
  const Session session;
  CUfunction function = lookUpKernel(kernel).onFirstDevice(*session);
  session.machine()[0].use();
  return function;
}

void setKernelAttribute(const void* kernel, CUfunction_attribute attribute, int value) {
  const Session session;
  lookUpKernel(kernel).setAttribute(*session, attribute, value);
}

}  // namespace adsm::runtime
