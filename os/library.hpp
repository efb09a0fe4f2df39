#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace adsm::os {

// A shared library. It is never unloaded: its threads and exit handlers may outlive any owner.
class Library {
 public:
  // Nothing, with the loader's message in `failure`, if it does not load.
  static std::optional<Library> open(const std::string& name, std::string& failure);
  // Whether that message means that there is no such library, rather than a broken one.
  static bool isMissing(const std::string& name, const std::string& failure);

  template <typename Pointer>
  Pointer find(const char* symbol) const {
    return reinterpret_cast<Pointer>(address(symbol));
  }

 private:
  explicit Library(void* handle) : handle_(handle) {}
  void* address(const char* symbol) const;

  void* handle_;
};

// The file of the program or library that holds this code or data, with links resolved.
std::filesystem::path fileHolding(const void* address);

// What a function of libc would mean to this library if it did not define it. Null if libc has none.
void* nextDefinition(const char* symbol);
// Whether the loader gives libc's own definition to those who import the symbol.
bool isBoundToLibc(const char* symbol);
void* findInProcess(const char* symbol);  // or null
// A symbol of a library that is loaded already, even privately; or null.
void* findInLoaded(const char* library, const char* symbol);

// The file names, without folders, of the libraries in this process.
std::vector<std::string> loadedLibraries();

}  // namespace adsm::os
