#include "os/library.hpp"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

namespace adsm::os {

std::optional<Library> Library::open(const std::string& name, std::string& failure) {
  if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return Library(handle);
  failure = dlerror();
  return std::nullopt;
}

bool Library::isMissing(const std::string& name, const std::string& failure) {
  // The loader names the file that it stumbled over: by its full path once it has found it, and a missing
  // dependency by that one's name.
  return failure.starts_with(name + ": ");
}

void* Library::address(const char* symbol) const {
  return dlsym(handle_, symbol);
}

std::filesystem::path fileHolding(const void* address) {
  Dl_info info{};
  link_map* map = nullptr;
  const bool inLibrary =
      dladdr1(address, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) != 0 && *map->l_name != '\0';
  return std::filesystem::weakly_canonical(inLibrary ? map->l_name : "/proc/self/exe");
}

// A sanitizer reaches this through an interposed call, before it is ready for instrumented code.
__attribute__((no_sanitize("thread"))) void* nextDefinition(const char* symbol) {
  // There is no next one where libc comes first.
  void* next = dlsym(RTLD_NEXT, symbol);
  return next != nullptr ? next : findInLoaded(LIBC_SO, symbol);
}

bool isBoundToLibc(const char* symbol) {
  return dlsym(RTLD_DEFAULT, symbol) == findInLoaded(LIBC_SO, symbol);
}

void* findInProcess(const char* symbol) {
  return dlsym(RTLD_DEFAULT, symbol);
}

void* findInLoaded(const char* library, const char* symbol) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* found = dlsym(handle, symbol);
  dlclose(handle);
  return found;
}

std::vector<std::string> loadedLibraries() {
  std::vector<std::string> names;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* list) {
        static_cast<std::vector<std::string>*>(list)->push_back(
            std::filesystem::path(info->dlpi_name).filename());
        return 0;
      },
      &names);
  return names;
}

}  // namespace adsm::os
