#include "libadsm/cudart/registration.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "libadsm/cudart/status.hpp"
#include "libadsm/ptx/image.hpp"
#include "libadsm/runtime/runtime.hpp"
#include "os/imports.hpp"

namespace adsm::cudart {
namespace {

template <typename Address>
struct Named {
  Address address;
  const char* name;
};

// All that nvcc said about one fat binary, so that a reset can say it again.
struct Registration {
  const void* wrapper = nullptr;
  runtime::Module* module = nullptr;
  std::vector<Named<const void*>> kernels, variables;
  std::vector<Named<void**>> managedSlots;  // host code reaches a __managed__ variable through its slot
  bool slotsFilled = false;

  void publish() {
    module = runtime::registerModule(wrapper);
    for (const auto& [function, name] : kernels) runtime::registerKernel(module, function, name);
    for (const auto& [variable, name] : variables) runtime::registerVariable(module, variable, name);
    if (slotsFilled) fillSlots();
  }

  void fillSlots() {
    for (const auto& [slot, name] : managedSlots) *slot = runtime::variable(module, name).data();
    slotsFilled = true;
  }

  // Cooperative groups find the grid's barrier through the environment registers.
  bool maySynchronizeGrid(unsigned architecture) const {
    return std::ranges::any_of(ptx::unwrap(wrapper).units, [&](std::span<const std::byte> unit) {
      const std::optional<std::string> text = ptx::extractPtx(unit, architecture);
      return text && text->find("%envreg") != std::string::npos;
    });
  }
};

struct Registry {
  std::mutex mutex;
  std::list<Registration> registrations;
  std::optional<bool> cooperative;  // forgotten when a module arrives
};

// nvcc's code ignores failures here; they are printed, and the module's kernels fail when launched.
template <typename Body>
bool withRegistration(void** handle, const Body& body) {
  return query([&] {
           const std::lock_guard lock(immortal<Registry>().mutex);
           body(at(reinterpret_cast<Registration*>(handle)));
         }) == cudaSuccess;
}

std::optional<std::span<std::byte>> managedStorage(const void* symbol) {
  auto& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  for (const Registration& registration : registry.registrations) {
    for (const auto& [slot, name] : registration.managedSlots) {
      if (slot == symbol || *slot == symbol) return runtime::variable(registration.module, name);
    }
  }
  return std::nullopt;
}

}  // namespace

std::span<std::byte> symbolStorage(const void* symbol) {
  require(symbol != nullptr, cudaErrorInvalidSymbol);
  if (const auto storage = managedStorage(symbol)) return *storage;
  try {
    return runtime::variable(symbol);
  } catch (const Error& error) {
    require(error.code() != adsmErrorInvalidHandle, cudaErrorInvalidSymbol);
    throw;
  }
}

bool mayLaunchCooperatively(unsigned architecture) {
  auto& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  if (!registry.cooperative) {
    registry.cooperative = os::isImported("cudaLaunchCooperativeKernel") ||
                           os::isImported("cudaLaunchCooperativeKernel_ptsz") ||
                           std::ranges::any_of(registry.registrations, [&](const Registration& registration) {
                             return registration.maySynchronizeGrid(architecture);
                           });
  }
  return *registry.cooperative;
}

void resetModules() {
  auto& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  for (Registration& registration : registry.registrations) {
    if (registration.module == nullptr || runtime::restoreVariables(registration.module)) continue;
    runtime::unregisterModule(registration.module);
    registration.publish();
  }
}

}  // namespace adsm::cudart

using namespace adsm;
using namespace adsm::cudart;

extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  void** handle = nullptr;
  query([&] {
    auto& registry = immortal<Registry>();
    const std::lock_guard lock(registry.mutex);
    handle = reinterpret_cast<void**>(&registry.registrations.emplace_back(Registration{.wrapper = wrapper}));
    registry.cooperative.reset();
  });
  return handle;
}

void __cudaRegisterFunction(void** handle, const char* hostFunction, char*, const char* name, int, uint3*,
                            uint3*, dim3*, dim3*, int*) {
  withRegistration(handle, [&](Registration& own) { own.kernels.push_back({hostFunction, name}); });
}

void __cudaRegisterVar(void** handle, char* hostVariable, char*, const char* name, int, size_t, int, int) {
  withRegistration(handle, [&](Registration& own) { own.variables.push_back({hostVariable, name}); });
}

void __cudaRegisterManagedVar(void** handle, void** slot, char*, const char* name, int, size_t, int, int) {
  withRegistration(handle, [&](Registration& own) { own.managedSlots.push_back({slot, name}); });
}

void __cudaRegisterFatBinaryEnd(void** handle) {
  withRegistration(handle, [](Registration& own) { own.publish(); });
}

char __cudaInitModule(void** handle) {
  return withRegistration(handle, [](Registration& own) { own.fillSlots(); }) ? 1 : 0;
}

void __cudaUnregisterFatBinary(void** handle) {
  withRegistration(handle, [](Registration& own) {
    runtime::Module* const module = own.module;
    immortal<Registry>().registrations.remove_if([&](const Registration& other) { return &other == &own; });
    if (module != nullptr) runtime::unregisterModule(module);
  });
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return call([&] { at(pointer) = symbolStorage(symbol).data(); });
}

cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  return call([&] { at(bytes) = symbolStorage(symbol).size(); });
}
}
