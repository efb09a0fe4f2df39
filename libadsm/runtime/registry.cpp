// Finds kernels and variables by the handles that the program has for them.
#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <unordered_map>

#include "libadsm/runtime/embedded.hpp"
#include "libadsm/runtime/kernel.hpp"
#include "libadsm/runtime/module.hpp"

namespace adsm::runtime {
namespace {

constexpr std::uintmax_t largestModuleFile = std::uintmax_t{1} << 30;

struct Registry {
  std::mutex mutex;
  std::set<Module*, std::less<>> modules;  // never destroyed: queued work and shared memory may outlive them
  std::vector<Module*> unregistered;       // kept in sight of leak checkers
  std::unordered_map<const void*, Kernel*> kernels;
  std::unordered_map<const void*, std::pair<Module*, std::string>> variables;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

Module* add(std::unique_ptr<Module> module) {
  const std::lock_guard lock(registry().mutex);
  return *registry().modules.insert(module.release()).first;
}

std::vector<std::byte> readFile(const std::string& path) {
  const auto refuse = [&](const std::string& why) {
    return Error(adsmErrorInvalidModule, fmt::format("cannot read {}: {}", path, why));
  };
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw refuse(error.message());
  if (size > largestModuleFile) throw refuse("it is larger than the limit of 1 GiB");
  std::vector<std::byte> bytes(size);
  if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
    throw refuse(std::strerror(errno));
  }
  return bytes;
}

void requireModule(const Module* module) {
  if (!isModule(module))
    throw Error(adsmErrorInvalidHandle, fmt::format("{} is not a module", fmt::ptr(module)));
}

// An exact name wins. Else "scale" finds _Z5scalePfi, if it is the only kernel of that name.
std::string entryNamed(const Module& module, const ptx::Module& ir, const std::string& name) {
  std::vector<std::string> all, matches;
  for (const ptx::Function& function : ir.functions) {
    if (!function.isKernel) continue;
    if (function.name == name) return name;
    all.push_back(function.name);
    if (readableName(function.name) == name) matches.push_back(function.name);
  }
  if (matches.size() == 1) return matches.front();
  constexpr std::size_t mostListed = 20;
  std::vector<std::string>& listed = matches.empty() ? all : matches;
  if (listed.size() > mostListed) {
    listed.resize(mostListed);
    listed.emplace_back("...");
  }
  throw Error(adsmErrorInvalidKernel,
              fmt::format("{} has {} named {}; it has: {}", module.name(),
                          matches.empty() ? "no kernel" : "several kernels", name, fmt::join(listed, ", ")));
}

}  // namespace

Module* registerModule(const void* fatBinaryWrapper) {
  return add(std::make_unique<Module>(fatBinaryWrapper));
}

Module* registerModule(const std::string& name, std::span<const std::byte> image) {
  return add(std::make_unique<Module>(name, std::vector(image.begin(), image.end())));
}

void unregisterModule(Module* module) {
  const std::lock_guard lock(registry().mutex);
  if (registry().modules.erase(module) != 0) registry().unregistered.push_back(module);
  std::erase_if(registry().kernels, [&](const auto& entry) { return &entry.second->module() == module; });
  std::erase_if(registry().variables, [&](const auto& entry) { return entry.second.first == module; });
}

void registerKernel(Module* module, const void* hostFunction, const char* name) {
  const std::lock_guard lock(registry().mutex);
  registry().kernels[hostFunction] = &module->kernel(name);
}

void registerVariable(Module* module, const void* hostVariable, const char* name) {
  const std::lock_guard lock(registry().mutex);
  registry().variables[hostVariable] = {module, name};
}

Module* loadModule(const std::string& path) {
  return loadModule(path, readFile(path));
}

Module* loadModule(const std::string& name, std::vector<std::byte> image) {
  auto module = std::make_unique<Module>(name, std::move(image));
  const Session session;
  if (module->hasPtx(*session)) {
    module->ir(*session);
  } else {
    module->native(*session);
  }
  return add(std::move(module));
}

bool isModule(const Module* module) {
  const std::lock_guard lock(registry().mutex);
  return registry().modules.contains(module);
}

const void* findKernel(Module* module, const std::string& name) {
  const Session session;
  requireModule(module);
  const std::string entry = module->hasPtx(*session) ? entryNamed(*module, module->ir(*session), name) : name;
  const std::lock_guard lock(registry().mutex);
  Kernel& kernel = module->kernel(entry);
  kernel.parameters(*session);
  registry().kernels[&kernel] = &kernel;
  return &kernel;
}

std::span<std::byte> variable(Module* module, const std::string& name) {
  const Session session;
  requireModule(module);
  return module->variable(*session, name);
}

std::span<std::byte> variable(const void* hostVariable) {
  const Session session;
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().variables.find(hostVariable);
  if (found == registry().variables.end()) {
    throw Error(adsmErrorInvalidHandle,
                fmt::format("{} is not a __device__ or __constant__ variable", hostVariable));
  }
  return found->second.first->variable(*session, found->second.second);
}

bool restoreVariables(Module* module) {
  Session session;
  requireModule(module);
  for (std::uint32_t index = 0; index < module->addresses().size(); ++index) {
    if (module->addresses()[index] == 0) continue;
    const Pitched storage{pointerTo(module->addresses()[index])};
    const std::size_t bytes = module->ir(*session).variables[index].size;
    std::vector<std::uint8_t> content = module->initialContent(*session, index);
    session.lock().unlock();
    fill(storage, 0, {bytes}, nullptr);
    copy(storage, {content.data()}, {content.size()}, nullptr);
    session.lock().lock();
  }
  return !module->isLoadedNatively();
}

Kernel& lookUpKernel(const void* handle) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().kernels.find(handle);
  if (found == registry().kernels.end()) {
    throw Error(
        adsmErrorInvalidKernel,
        fmt::format(
            "{} is not a kernel: it is neither a __global__ function of a file built with `adsm nvcc` "
            "nor a handle from adsmModuleGetKernel",
            handle));
  }
  return *found->second;
}

bool anyKernelLacksPtx(const Context& context) {
  const std::lock_guard lock(registry().mutex);
  return std::any_of(registry().modules.begin(), registry().modules.end(),
                     [&](Module* module) { return module->hasKernels() && !module->hasPtx(context); });
}

}  // namespace adsm::runtime
